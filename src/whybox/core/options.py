"""Checks of the options that several entry points take."""

from numbers import Integral

from whybox.core.errors import InputError, listed

SCALES = ("auto", "log_odds", "probability", "prediction", "margin", "log")


def check_output(output: str) -> None:
    if output not in SCALES:
        raise InputError(f"output={output!r} is unknown. Choose among {listed(SCALES)}.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed={seed!r} cannot be used. Give a whole number from 0.")


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs not in (None, -1) and (not isinstance(n_jobs, Integral) or n_jobs < 1):
        raise InputError(f"n_jobs={n_jobs!r} cannot be used. Give a count, or -1 for all cores.")
