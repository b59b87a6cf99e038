"""Four summaries of how values compare with a truth, and two baselines to set beside them."""

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats
from whybox.evaluation.similarity import cosine, spearman_abs

BASELINES = RANDOM, GLOBAL_WEIGHTS = ("random", "global weights")
NEGLIGIBLE = 0.002  # the share of a row's true effect that may be reported as zero
ROUNDING = 1e-12  # below this share of its row's largest, a value is a zero with rounding error


def run_checks(values: Floats, truth: Floats) -> dict[str, float]:
    """Each is 1 for a perfect explanation, and NaN if the truth leaves it undefined."""
    values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, 0)
    has_effect = np.count_nonzero(truth, axis=1) > 0
    dropped = np.where(values == 0, np.abs(truth), 0).sum(axis=1)
    sizes = [np.linalg.norm(each[has_effect], axis=1) for each in (values, truth)]
    ratio = float(np.median(sizes[0] / sizes[1])) if has_effect.any() else np.nan
    return {
        "ranking": float(pd.Series(rank_accuracy(values, truth)).mean()),
        "direction": _mean(cosine(values, truth), has_effect),
        "scale": 1 / ratio if ratio > 1 else ratio,
        "coverage": _mean(dropped <= NEGLIGIBLE * np.abs(truth).sum(axis=1), has_effect),
    }


def rank_accuracy(values: Floats, truth: Floats) -> Floats:
    """Each row's rank correlation of sizes (Rahnama et al.), over the most that ties allow.

    It is 0 where the values give no order, and NaN where the truth gives none.
    """
    sizes, true_sizes = np.abs(without_rounding(values)), np.abs(without_rounding(truth))
    reachable = spearman_abs(np.sort(sizes), np.sort(true_sizes))
    accuracy = np.nan_to_num(spearman_abs(sizes, true_sizes) / reachable)
    return np.where(np.ptp(true_sizes, axis=1) > 0, accuracy, np.nan)


def baselines(truth: Floats, inputs: Floats, seed: int) -> dict[str, Floats]:
    """Noise of the truth's size, and one vector for all rows: the standardised weights."""
    noise = np.random.default_rng([seed, 1]).normal(size=truth.shape)
    terms, columns = pd.DataFrame(truth), pd.DataFrame(inputs)
    falls = ((terms - terms.mean()) * (columns - columns.mean())).sum() < 0
    weights = np.where(falls, -1, 1) * truth.std(axis=0)
    return {
        RANDOM: noise * np.sqrt(np.mean(truth**2)),
        GLOBAL_WEIGHTS: np.broadcast_to(weights, truth.shape),
    }


def without_rounding(values: Floats) -> Floats:
    """Ranks would otherwise order the features that a model ignores by their rounding errors."""
    sizes = np.abs(values)
    return np.where(sizes < ROUNDING * sizes.max(axis=1, keepdims=True), 0, values)


def _mean(scores: Floats | Bools, judged: Bools) -> float:
    """An undefined score counts as 0 on a row where the truth has an answer."""
    return float(np.nan_to_num(scores[judged]).mean()) if judged.any() else np.nan
