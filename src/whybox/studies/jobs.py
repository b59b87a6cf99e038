"""Independent pieces of a study, run on all cores and kept on disk so that a run can resume."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from whybox.core.errors import WhyboxError
from whybox.core.files import atomic

LIBRARIES = ("lightgbm", "lime", "numpy", "scikit-learn", "scipy", "shap", "xgboost", "xgboost-cpu")


@dataclass(frozen=True, eq=False)
class Job:
    """A call that returns a table. The arguments' `repr` must hold all that it depends on."""

    label: str
    function: Callable[..., pd.DataFrame]
    arguments: tuple[Any, ...] = ()
    size: float = 0  # larger jobs start first, so that no core is left with one at the end

    def path(self, folder: Path) -> Path:
        call = (self.function.__module__, self.function.__name__, self.arguments, _software())
        return folder / f"{sha256(repr(call).encode()).hexdigest()[:32]}.parquet"


def run_jobs(jobs: Sequence[Job], folder: Path, n_jobs: int) -> Iterator[str]:
    """Write each job's table to its path in `folder`, and yield its label when that is done."""
    calls = (delayed(_run)(job, job.path(folder)) for job in sorted(jobs, key=lambda j: -j.size))
    return Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)(calls)


def _run(job: Job, path: Path) -> str:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the papers fix the iterations
        try:
            table = job.function(*job.arguments)
        except WhyboxError as error:
            raise type(error)(f"{job.label}: {error}") from error
    with atomic(path) as draft:
        table.to_parquet(draft, index=False)
    return job.label


@cache
def _software() -> str:
    """Changes with whybox's source, and with the version or presence of a library that counts."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    versions = sorted(
        f"{each.name} {each.version}" for name in LIBRARIES for each in distributions(name=name)
    )
    return sha256(b"".join(map(Path.read_bytes, sources)) + repr(versions).encode()).hexdigest()
