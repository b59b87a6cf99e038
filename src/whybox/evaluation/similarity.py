"""How near attributions are to a truth, row by row.

Every measure takes two (rows, features) arrays and returns one score a row. A score that has no
meaning is NaN, as is that of a row with a missing or infinite value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.compiled import compiled
from whybox.core.errors import InputError

Measure = Callable[[Floats, Floats], Floats]
MOST_COMPARED = 256  # up to this many features, comparing all pairs is faster than sorting
BLOCK_CELLS = 2**16  # a block's temporaries stay in the cache


def spearman(values: Any, truth: Any) -> Floats:
    """The correlation of ranks. Ties share their mean rank; NaN where a row is constant."""
    return _by_block(lambda a, b: _cosine(_ranks(a), _ranks(b)), values, truth)


def spearman_abs(values: Any, truth: Any) -> Floats:
    """Spearman's correlation of the sizes: the explanation accuracy of Rahnama et al."""
    return _by_block(lambda a, b: _cosine(_ranks(np.abs(a)), _ranks(np.abs(b))), values, truth)


def cosine(values: Any, truth: Any) -> Floats:
    """φ·λ / (‖φ‖ ‖λ‖). NaN where a row is all zeros."""
    return _by_block(_cosine, values, truth)


def euclidean(values: Any, truth: Any) -> Floats:
    """The distance ‖φ − λ‖. Lower is better."""
    return _by_block(lambda a, b: _norm(a - b), values, truth)


def relative_error(values: Any, truth: Any) -> Floats:
    """‖φ − λ‖ / ‖λ‖. Lower is better. NaN where the truth is all zeros."""
    return _by_block(lambda a, b: _norm(a - b) / _norm(b), values, truth)


def top_k(values: Any, truth: Any, k: int = 3) -> Floats:
    """The share of the truth's `k` largest features, by size, that are among the `k` largest.

    Features tied at the cut share the places left, so column order never decides.
    NaN where all sizes in a row are equal.
    """
    if k < 1:
        raise InputError(f"k={k!r} cannot be used. Give a whole number from 1.")

    def overlap(a: Floats, b: Floats) -> Floats:
        places = min(k, a.shape[1])
        return np.minimum(_places(a, places), _places(b, places)).sum(axis=1) / places

    return _by_block(overlap, values, truth)


MEASURES: dict[str, Measure] = {
    measure.__name__: measure
    for measure in (spearman_abs, spearman, cosine, euclidean, top_k, relative_error)
}


def _by_block(measure: Measure, values: Any, truth: Any) -> Floats:
    values, truth = (np.atleast_2d(np.asarray(each, np.float64)) for each in (values, truth))
    if values.shape != truth.shape or values.ndim != 2 or values.shape[1] == 0:
        raise InputError(
            f"Arrays of shapes {values.shape} and {truth.shape} cannot be compared. "
            "Give both as (rows, features)."
        )
    scores = np.empty(len(values))
    step = max(1, BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), step):
        a, b = values[start : start + step], truth[start : start + step]
        with np.errstate(divide="ignore", invalid="ignore"):
            found = measure(a, b)
            defined = np.isfinite(found) & np.isfinite(_dot(a, b))
        scores[start : start + step] = np.where(defined, found, np.nan)
    return scores


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)


def _norm(a: Floats) -> Floats:
    return np.sqrt(_dot(a, a))


def _cosine(a: Floats, b: Floats) -> Floats:
    return (_dot(a, b) / np.sqrt(_dot(a, a) * _dot(b, b))).clip(-1, 1)


def _places(values: Floats, k: int) -> Floats:
    """How much of a place among the top `k` each feature holds, from 0 to 1."""
    sizes = np.abs(values)
    cut = np.partition(sizes, -k, axis=1)[:, [-k]]
    above, tied = sizes > cut, sizes == cut
    share = (k - above.sum(axis=1)) / tied.sum(axis=1)
    share[tied.all(axis=1)] = np.nan
    return above + tied * share[:, None]


def _ranks(values: Floats) -> Floats:
    """Ranks within each row, centred on zero, up to a factor."""
    if values.shape[1] <= MOST_COMPARED:
        return _ranks_by_comparing(np.ascontiguousarray(values.T)).T
    from scipy.stats import rankdata

    return rankdata(values, axis=1) - (values.shape[1] + 1) / 2


@compiled()
def _ranks_by_comparing(columns: Floats) -> Floats:
    """How many values lie below each, less how many above. Rows are innermost, to vectorise."""
    ranks = np.zeros(columns.shape)
    for i in range(len(columns)):
        own, rank = columns[i], ranks[i]
        for other in columns:
            for row in range(len(own)):
                above = 1.0 if own[row] > other[row] else 0.0
                below = 1.0 if own[row] < other[row] else 0.0
                rank[row] += above - below
    return ranks
