"""The one way to compile a kernel. Importing this imports numba, which is slow."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any
from zlib import crc32

from numba import njit

Function = Callable[..., Any]


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` with these options, without the GIL, and cached on disk where that can be done.

    numba would reuse the cache after a change to a routine in another file. The cache's name comes
    from the function's, so that name gets a digest of the function's whole directory.
    """

    def decorate(function: Function) -> Function:
        function.__qualname__ += f"_{_digest(Path(getfile(function)).parent):x}"
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder can be written: each process compiles anew
            kernel.enable_caching()
        return kernel

    return decorate


@cache
def _digest(folder: Path) -> int:
    return crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
