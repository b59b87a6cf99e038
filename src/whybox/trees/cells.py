"""Finds the rows that hold a kind of cell which too few checked rows have held.

These are the cells that libraries treat each in its own way, and so that a reader may get wrong.
"""

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.trees.compiled import kernel, plain, routine
from whybox.trees.flat import FlatTrees
from whybox.trees.vectors import single_bits

LEVELS = 64  # the first levels of a column are each a kind
USUAL, NEGATIVE, MISSING, ZERO, HUGE, HUGE_BELOW, NEW_LEVEL = range(LEVELS, LEVELS + 7)
NEAR_THRESHOLD = NEW_LEVEL + 1  # three kinds: just below one, on it, and just above
LARGEST = float(np.finfo(np.float32).max)


class Cells:
    """Counts of the kinds in each column. `levels` is 0 for a column of numbers."""

    def __init__(self, levels: Ints, trees: FlatTrees | None = None) -> None:
        self.levels = np.array(levels, np.int64)
        self.counts: Ints = np.zeros((len(levels), NEAR_THRESHOLD + 3), np.uint8)
        self.thresholds = np.full(1, np.nan)  # a hash table, which loses a few
        if trees is not None:
            splits = (trees.left >= 0) & (np.abs(trees.threshold) < LARGEST)
            values = trees.threshold[splits]
            near = values.astype(np.float32).view(np.int32) + np.c_[-1:2]
            self.thresholds = np.full(32 << min(len(np.unique(values)).bit_length(), 12), np.nan)
            self.thresholds[_bucket.py_func(near, len(self.thresholds))] = values  # type: ignore[attr-defined]

    def choose(self, matrix: Floats, wanted: int, chosen: Bools) -> Ints:
        """Mark rows until each kind has `wanted`. Returns the counts that checking them earns."""
        counts = self.counts.copy()
        _choose(plain(matrix), self.levels, self.thresholds, wanted, counts, chosen)
        return counts


@kernel
def _choose(
    matrix: Floats, levels: Ints, thresholds: Floats, wanted: int, counts: Ints, chosen: Bools
) -> None:
    for row in range(len(matrix)):
        for column in range(len(levels)):
            kind = np.uint32(_kind(matrix[row, column], levels[column], thresholds))
            if counts[column, kind] < wanted:
                counts[column, kind] += 1
                chosen[row] = True


@routine
def _kind(x: float, levels: int, thresholds: Floats) -> int:
    if x != x:
        return MISSING
    if levels:
        return int(min(x, USUAL)) if x < levels else NEW_LEVEL
    if abs(x) >= LARGEST:
        return HUGE if x > 0 else HUGE_BELOW
    near = thresholds[np.uint32(_bucket(single_bits(x), len(thresholds)))]
    if abs(x - near) < abs(x) * 2.0**-22:
        return NEAR_THRESHOLD + (x >= near) + (x > near)
    return ZERO if x == 0 else USUAL + (x < 0)


@routine
def _bucket(bits: int, size: int) -> int:
    return bits * 2654435761 >> 24 & size - 1
