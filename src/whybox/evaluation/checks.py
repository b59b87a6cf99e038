"""The four checks behind an audit's verdict. Each is 1 for a perfect explanation.

Rank correlation of sizes, the measure of Rahnama et al., cannot see a wrong sign or scale, and
hardly notices dropped features. So three more checks are held to the same thresholds.
"""

import numpy as np

from whybox.core.arrays import Bools, Floats
from whybox.evaluation.similarity import cosine, spearman_abs

NEGLIGIBLE = 0.002  # the share of a row's true effect that may be reported as zero


def run_checks(values: Floats, truth: Floats, idle: Bools | bool) -> dict[str, float]:
    """`idle` values may be zero. A check that the truth leaves undefined on every row is NaN."""
    values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, 0)
    sizes, true_sizes = np.abs(values), np.abs(truth)
    has_effect = true_sizes.max(axis=1) > 0
    # Ties, as among features that a model ignores, put a correlation of 1 out of reach.
    reachable = spearman_abs(np.sort(sizes), np.sort(true_sizes))
    dropped = np.where((values == 0) & np.logical_not(idle), true_sizes, 0).sum(axis=1)
    ratio = _size_ratio(values, truth)
    return {
        "ranking": _mean(spearman_abs(values, truth) / reachable, np.ptp(true_sizes, axis=1) > 0),
        "direction": _mean(cosine(values, truth), has_effect),
        "scale": 1 / ratio if ratio > 1 else ratio,
        "coverage": _mean(dropped <= NEGLIGIBLE * true_sizes.sum(axis=1), has_effect),
    }


def lowest(checks: dict[str, float]) -> float:
    return float(np.fmin.reduce(list(checks.values())))


def weakness(checks: dict[str, float], values: Floats, truth: Floats) -> str:
    """The lowest check, in words."""
    if undefined := (~np.isfinite(values)).any(axis=1).sum():
        return f"{undefined:,} of {len(values):,} rows have missing or infinite values"
    score = lowest(checks)
    words = {
        "coverage": f"in {1 - score:.0%} of rows it gives zero to features that have an effect",
        "scale": f"its values are {_size_ratio(values, truth):.3g} times the true size",
        "direction": f"its signs and proportions are off (cosine {score:.2f})",
        "ranking": f"it ranks features unlike the truth (correlation {score:.2f})",
    }
    return next(text for name, text in words.items() if checks[name] == score)


def _size_ratio(values: Floats, truth: Floats) -> float:
    """How many times too large the values of the median row are."""
    sizes, true_sizes = np.linalg.norm(values, axis=1), np.linalg.norm(truth, axis=1)
    some = true_sizes > 0
    return float(np.median(sizes[some] / true_sizes[some])) if some.any() else np.nan


def _mean(scores: Floats | Bools, judged: Bools) -> float:
    """An undefined score counts as 0 on a row where the truth has an answer."""
    return float(np.nan_to_num(scores[judged]).mean()) if judged.any() else np.nan
