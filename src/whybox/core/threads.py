"""Threads for `nogil` kernels. A plain pool is safe with fork and with the caller's own threads."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import pairwise
from threading import Event


def check_stop(stop: Event | None) -> None:
    """Give up if the caller has. Ctrl-C reaches only the main thread, which tells the others."""
    if stop is not None and stop.is_set():
        raise CancelledError


def run_in_parts(
    work: Callable[[int, int], object], size: int, n_jobs: int, least: int = 1
) -> None:
    """Call `work(start, stop)` on up to `n_jobs` parts of `range(size)`, each `least` or more."""
    parts = min(n_jobs, size // least)
    if parts <= 1:
        work(0, size)
        return
    bounds = [size * part // parts for part in range(parts + 1)]
    with ThreadPoolExecutor(parts) as pool:
        for done in [pool.submit(work, start, stop) for start, stop in pairwise(bounds)]:
            done.result()
