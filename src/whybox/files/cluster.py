"""A Dask cluster, whose workers read and write Parquet themselves where they can see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from whybox.core.errors import InputError
from whybox.files.resume import stamps

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
TASKS_A_THREAD = 4


@contextmanager
def connected(address: str | None) -> Iterator["Client | None"]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Run: pip install 'whybox[dask]'") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or check the address."
        ) from error
    with client:
        yield client


def workers_see(client: "Client", paths: list[Path]) -> bool:
    """Whether every worker has these very files, at the same paths."""
    client.submit(int, pure=False).result()  # a cluster that grows on demand now has a worker
    here = stamps(paths)
    return all(there == here for there in client.run(stamps, paths).values())


def task_rows(client: "Client", rows: int) -> int:
    """Few enough to keep every thread busy to the end."""
    return rows // (TASKS_A_THREAD * max(1, sum(client.nthreads().values()))) + 1
