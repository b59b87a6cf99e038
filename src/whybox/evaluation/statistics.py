"""Intervals and tests over rows or datasets. NaN marks an undefined score, which is counted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from whybox.core.arrays import Floats
from whybox.core.errors import InputError

ALPHA = 0.05


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    rows: int  # those with a score
    undefined: int


class Finding(NamedTuple):
    estimate: float
    p_value: float
    pairs: int  # those with both scores


@dataclass(frozen=True, eq=False)
class Ranking:
    """Friedman's test of whether methods differ, and Nemenyi's of which pairs do."""

    statistic: float
    p_value: float
    ranks: pd.Series  # each method's mean rank, best (1) first
    critical_difference: float  # mean ranks further apart differ at the 5% level
    p_values: pd.DataFrame  # Nemenyi's, method by method
    blocks: int  # those with every score


def mean_interval(scores: Any) -> Interval:
    """The mean, with Student's 95% interval."""
    scores = np.asarray(scores, np.float64)
    kept = scores[np.isfinite(scores)]
    count = len(kept)
    mean = float(kept.mean()) if count else np.nan
    half = np.nan
    if count > 1:
        half = float(special.stdtrit(count - 1, 1 - ALPHA / 2) * kept.std(ddof=1) / count**0.5)
    return Interval(mean, mean - half, mean + half, count, len(scores) - count)


def summarise(scores: pd.DataFrame, keys: list[str], name: str) -> pd.DataFrame:
    """An `Interval` for each group of `keys` and each score column, which is listed as `name`."""
    columns = scores.columns.drop([*keys, "row"])
    lines = [
        (*key, column, *mean_interval(group[column]))
        for key, group in scores.groupby(keys, sort=False)
        for column in columns
    ]
    return pd.DataFrame(lines, columns=[*keys, name, *Interval._fields])


def paired_t_test(first: Any, second: Any) -> Finding:
    """The mean of `first` − `second`, and its two-sided p-value: 1 where all pairs are equal."""
    first, second = _pairs(first, second)
    differences = first - second
    if len(differences) < 2:
        p_value = np.nan
    elif np.allclose(differences, differences[0], rtol=1e-12, atol=0):
        p_value = float(differences[0] == 0)
    else:
        p_value = float(stats.ttest_rel(first, second).pvalue)
    return Finding(mean_interval(differences).mean, p_value, len(differences))


def pearson(x: Any, y: Any) -> Finding:
    """Pearson's correlation and its two-sided p-value. NaN where either side is constant."""
    x, y = _pairs(x, y)
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return Finding(np.nan, np.nan, len(x))
    found = stats.pearsonr(x, y)
    return Finding(float(found.statistic), float(found.pvalue), len(x))


def friedman(scores: pd.DataFrame) -> Ranking:
    """Rank methods (columns) within blocks (rows), such as datasets. Higher scores are better.

    With two methods Friedman's test is the sign test, whose exact p-value is given.
    """
    scores = pd.DataFrame(scores).dropna()
    blocks, methods = scores.shape
    if blocks < 2 or methods < 2:
        raise InputError(
            f"A ranking of {methods} methods on {blocks} complete rows says nothing. "
            "Give at least two of each."
        )
    ranks = scores.rank(axis=1, ascending=False)
    means = ranks.mean().sort_values(kind="stable")
    # The standard error of a difference of mean ranks, over √2, as the studentised range wants.
    unit = (methods * (methods + 1) / (12 * blocks)) ** 0.5
    spread = stats.studentized_range(methods, np.inf)
    gaps = np.abs(np.subtract.outer(means.to_numpy(), means.to_numpy()))
    p_values = pd.DataFrame(spread.sf(gaps / unit), means.index, means.index)
    critical = float(spread.ppf(1 - ALPHA) * unit)
    return Ranking(*_friedman_test(ranks.to_numpy()), means, critical, p_values, blocks)


def _friedman_test(ranks: Floats) -> tuple[float, float]:
    if np.ptp(ranks) == 0:
        return 0.0, 1.0
    if ranks.shape[1] > 2:
        found = stats.friedmanchisquare(*ranks.T)
        return float(found.statistic), float(found.pvalue)
    wins, losses = (ranks == 1).sum(axis=0).tolist()
    return (wins - losses) ** 2 / (wins + losses), stats.binomtest(wins, wins + losses).pvalue


def _pairs(first: Any, second: Any) -> tuple[Floats, Floats]:
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    if first.shape != second.shape:
        raise InputError(
            f"Scores of shapes {first.shape} and {second.shape} are not pairs. Give equally many."
        )
    both = np.isfinite(first) & np.isfinite(second)
    return first[both], second[both]
