"""Where values differ from the truth by more than rounding and sampling noise can explain.

docs/internals/auditing.md gives the reason for each rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.evaluation.bias import Misses, systematic
from whybox.evaluation.given import Given
from whybox.evaluation.truths import Truth

BLOCK_CELLS = 2**16  # a block's temporaries stay in the cache
TESTED_ROWS = 4000  # of those that differ, for the tests of bias
FLOOR = 1e-4  # of a typical row's size: no decision turns on less
DIGITS = 5e-4  # of a value's own size: four significant digits
SINGLE = 2e-6  # of the model's output: many models compute in single precision
MOSTLY = 0.9  # values that are exact in this share of rows were not sampled
MOST_NOISE = 0.3  # no sampler is this far off in some rows, and exact in others
NOISES = 8  # a row may be off by this many times the median row's error
TAILS = 6  # or by this many times the upper quartile's, since some samplers are uneven
ERRORS = 6  # or by this many times its standard error


@dataclass(frozen=True, eq=False)
class Faults:
    rows: Bools  # those at fault
    features: dict[int, str]  # those at fault, and how; -1 stands for their sum
    differ: Bools  # the rows that differ by more than rounding
    exact_share: float  # of the cells that have an effect
    error: tuple[float, float, float]  # relative, less the truth's own, with its 95% interval
    slack: float  # what rounding can do to one value
    unsettled: bool = False  # a bias shows that the truth's own errors might explain

    @property
    def found(self) -> bool:
        return bool(self.features) or bool(self.rows.any())


def find_faults(
    given: Given,
    truth: Truth,
    inputs: Callable[[Ints], Floats],
    exact: bool | None,
    stand_in: bool = False,
) -> Faults:
    """`inputs` gives the features' own values for some rows.

    A `stand_in` promises only to be near, on the rows that it calls reliable.
    """
    values, true = given.values, truth.values
    some = spaced(len(values), TESTED_ROWS)
    typical = _typical(true[some])
    level = 0.0 if truth.base is None else float(np.abs(truth.base).max())
    slack = FLOOR * typical + SINGLE * level + _rounding(values[some], true[some], typical)
    size, miss, gap, differ = _by_row(values, true, slack)
    scale, broken = np.maximum(size, typical), ~np.isfinite(miss)
    miss[broken], gap[broken] = scale[broken], 0
    own, theirs = (0.0 if e is None else _norms(e) for e in (given.errors, truth.errors))
    kept = given.reliable if stand_in and given.reliable.any() else slice(None)
    error = _error((miss / scale)[kept], (size / scale)[kept], (theirs / scale)[kept])
    off = _beyond(values[some], true[some], slack)
    calm = np.median(np.abs(values[some] - true[some])[~off] if not off.all() else 0)
    calm *= true.shape[1] ** 0.5
    used = np.abs(true[some]) > slack
    share = float(1 - off[used].mean()) if used.any() else 1.0
    if stand_in:
        return Faults(broken | (given.reliable & (miss > scale)), {}, differ, share, error, slack)
    sum_slack = slack * true.shape[1] ** 0.5 + DIGITS * typical
    adds_up = bool(np.median(np.abs(gap[some])) <= sum_slack)

    noise, tail = np.quantile((miss / scale)[differ] if differ.any() else 0, [0.5, 0.75]).tolist()
    if exact is None and truth.errors is None and differ.any():
        exact = _is_unsampled(values, true, differ, noise, slack)
    most = np.clip(max(NOISES * noise, TAILS * tail), MOST_NOISE, 1 + 3 * noise)
    # Noise may be so slight that it passes for rounding in most rows.
    limit = NOISES * calm if exact else most * scale
    rows = broken | (differ & (miss > np.maximum(limit, ERRORS * np.hypot(own, theirs))))
    rows |= sums_off(gap, sum_slack * scale / typical)

    tested = np.flatnonzero((rows if exact and truth.errors is None else differ) & ~broken)
    tested = tested[spaced(len(tested), TESTED_ROWS)]
    if not len(tested):
        return Faults(rows, {}, differ, share, error, slack)
    errors = np.sqrt(sum(e[tested] ** 2 for e in (given.errors, truth.errors) if e is not None))
    errors = np.broadcast_to(errors, (len(tested), true.shape[1]))
    misses = Misses(values[tested], true[tested], errors, scale[tested] / typical, slack, sum_slack)
    features, unsettled = systematic(misses, inputs(tested), adds_up)
    if features or rows.any():
        rows, features = _spread(given, truth, rows, features, slack)
    return Faults(rows, features, differ, share, error, slack, unsettled)


def _is_unsampled(values: Floats, truth: Floats, differ: Bools, noise: float, slack: float) -> bool:
    """Whether the differences are too few, or too far from the exact rows, to be a sampler's."""
    some = np.flatnonzero(differ)[spaced(int(differ.sum()), TESTED_ROWS)]
    clean, misses = 1 - differ.mean(), np.abs(values[some] - truth[some])
    # Sampling spreads its noise over three features or more.
    few = (misses > slack).sum(axis=1) <= min(2, truth.shape[1] - 1)
    confined = np.mean(few & (misses.max(axis=1) > NOISES * slack)) > 0.5
    return bool(confined or clean >= MOSTLY or (noise > MOST_NOISE and clean >= 1 - MOSTLY))


def sums_off(gaps: Floats, slack: Floats | float) -> Bools:
    """The rows whose sum is much further from the truth's than the other rows' sums are."""
    sizes = np.abs(gaps - np.nanmedian(gaps))
    return ~(sizes <= slack + 2 * NOISES * np.nanmedian(sizes))


def spaced(count: int, most: int) -> Ints:
    """At most `most` positions, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // shape[1])
    return (slice(start, start + step) for start in range(0, shape[0], step))


def _spread(
    given: Given, truth: Truth, rows: Bools, features: dict[int, str], slack: float
) -> tuple[Bools, dict[int, str]]:
    """Once a fault is known: the rows that a biased feature reaches, and the other features."""
    values, true, some = given.values, truth.values, spaced(len(rows), TESTED_ROWS)
    biased = np.isin(np.arange(true.shape[1]), list(features))
    others = np.abs(values[some] - true[some])[:, ~biased]
    noise = float(np.nanmedian(others)) if np.isfinite(others).any() else 0.0
    rows, touched = rows.copy(), np.zeros(len(biased), bool)
    for part in blocks(true.shape):
        off = _beyond(values[part], true[part], slack + NOISES / 2 * noise)
        rows[part] |= off[:, biased].any(axis=1) | (-1 in features and not biased.any())
        touched |= (off & np.isfinite(values[part]))[rows[part]].any(axis=0)
    if noise <= slack:  # the rest is exact, so every difference is a fault
        features = features | {int(j): "off" for j in np.flatnonzero(touched & ~biased)}
    return rows, features


def _by_row(values: Floats, truth: Floats, slack: float) -> tuple[Floats, Floats, Floats, Bools]:
    """The truth's norm, the error's norm and sum, and whether any value is beyond rounding."""
    size, miss, gap = np.empty((3, len(truth)))
    for part in blocks(truth.shape):
        misses = values[part] - truth[part]
        size[part], miss[part] = _norms(truth[part]), _norms(misses)
        gap[part] = np.einsum("ij->i", misses)
    differ = ~(miss <= slack)
    doubtful = np.flatnonzero(differ)
    for part in blocks((len(doubtful), truth.shape[1])):
        places = doubtful[part]
        differ[places] = _beyond(values[places], truth[places], slack).any(axis=1)
    return size, miss, gap, differ


def _beyond(values: Floats, truth: Floats, slack: float) -> Bools:
    return ~(np.abs(values - truth) <= slack + DIGITS * np.abs(truth))


def _norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _typical(truth: Floats) -> float:
    sizes = _norms(truth)
    return float(max(np.median(sizes), sizes.mean() / 10, 1e-300))


def _rounding(values: Floats, truth: Floats, typical: float) -> float:
    """Half of the last decimal place that the values keep, if they keep fewer than the truth."""
    top = int(np.floor(np.log10(typical / 4)))
    for step in 10.0 ** np.arange(top, top - 5, -1):
        steps = [
            each[np.isfinite(each) & (np.abs(each) > step / 2)] / step for each in (values, truth)
        ]
        ours, true = (np.mean(np.abs(s - s.round()) < 0.02) if len(s) else 0 for s in steps)
        if ours > max(0.5, true + 0.25):
            return float(step) / 2
    return 0.0


def _error(miss: Floats, size: Floats, noise: Floats) -> tuple[float, float, float]:
    """‖values − truth‖ / ‖truth‖ over all rows, without the part that is the truth's `noise`."""
    excess, whole = miss**2 - noise**2, max(float(np.mean(size**2)), 1e-300)
    square = excess.mean() / whole
    half = 1.96 * np.std(excess - square * size**2) / np.sqrt(len(miss))
    half = (half + np.mean(noise**2) / 2) / whole  # standard errors are estimates too
    mean, low, high = np.sqrt(np.maximum([square, square - half, square + half], 0)).tolist()
    return mean, low, high
