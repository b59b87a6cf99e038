"""When to stop sampling: a row's error, and whether that could reorder its leading values."""

from numbers import Integral, Real

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import InputError

TOLERANCE = 0.04  # of the estimated error, by default
SURE = 2.6  # standard errors; more than 1.96, because a row is looked at after every round
TIE = 0.005  # of ‖values‖: equal values never part, so closer ones than this count as tied
UNSETTLED = "Sampling error could still reorder the leading features. Allow more samples."


def check_settle(settle: int | None) -> None:
    if settle is not None and not (isinstance(settle, Integral) and settle > 0):
        raise InputError(f"settle={settle!r} cannot be used. Give a count of ranks, as in 4.")


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise InputError(
            f"tolerance={tolerance!r} cannot be used. Give a share between 0 and 1, as in 0.02."
        )


def cap_factor(tolerance: float, settle: int | None) -> float:
    """The cost of a tolerance goes with its inverse square, and so does the cap on sampling."""
    return min(max(TOLERANCE / tolerance, 2 if settle else 1), 10) ** 2


def estimated_error(values: Floats, std_errors: Floats) -> Floats:
    """The expected ‖error‖ / ‖values‖, at most 1, over the last two axes."""
    error, size = (np.sqrt(np.square(each).sum(axis=(-2, -1))) for each in (std_errors, values))
    return error / np.maximum(size, error + (error == 0))


def rank_excess(values: Floats, std_errors: Floats, ranks: int) -> Floats:
    """By what factor the standard errors are too large to settle the ranks; at most 1 if they are.

    The arrays are (..., players, targets) and the result is (...). Either outcome may be the
    adverse one, so the ranks are those of the highest values, the lowest, and the largest in size.
    """
    tie = TIE * np.linalg.norm(values, axis=-2, keepdims=True)
    excess = np.zeros(values.shape[:-2])
    for merit in (values, -values, np.abs(values)):
        order = np.argsort(-merit, axis=-2)
        merit, errors = (np.take_along_axis(each, order, -2) for each in (merit, std_errors))
        for rank in range(min(ranks, values.shape[-2] - 1)):
            own, below = np.s_[..., rank : rank + 1, :], np.s_[..., rank + 1 :, :]
            reach = SURE * np.hypot(errors[own], errors[below])
            reach *= merit[own] + SURE * errors[own] > 0  # else it is on the other side
            gaps = np.maximum(merit[own] - merit[below], tie)
            ratios = np.divide(reach, gaps, out=np.where(reach > 0, np.inf, 0), where=gaps > 0)
            excess = np.maximum(excess, ratios.max(axis=(-2, -1)))
    return excess
