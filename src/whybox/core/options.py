"""Checks of the options that several entry points take."""

from numbers import Integral

from whybox.core.errors import InputError, listed
from whybox.core.scale import Scale

SCALES = ("auto", *(scale.value for scale in Scale))


def check_output(output: str) -> None:
    if output not in SCALES:
        raise InputError(f"output={output!r} is unknown. Choose among {listed(SCALES)}.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed={seed!r} cannot be used. Give a whole number from 0.")


def check_batch_size(rows: int | None) -> None:
    if rows is not None and (not isinstance(rows, Integral) or rows < 1):
        raise InputError(f"batch_size={rows!r} cannot be used. Give a count of rows, from 1.")


def thread_count(n_jobs: int | None) -> int:
    """By default the cores that this process may use, which a container's quota can limit."""
    check_jobs(n_jobs)
    if n_jobs is not None and n_jobs != -1:
        return int(n_jobs)
    from joblib import cpu_count

    return cpu_count()


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs not in (None, -1) and (not isinstance(n_jobs, Integral) or n_jobs < 1):
        raise InputError(f"n_jobs={n_jobs!r} cannot be used. Give a count, or -1 for all cores.")
