"""Which way rows go at a split, and so what an ensemble predicts."""

from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.ensemble import Ensemble
from whybox.trees.layout import Nodes, lay_out

PREDICT_ROWS = 256


@routine
def goes_left(split: Any, categories: Ints, x: float) -> bool:
    """For one value."""
    left = (x <= split.threshold) | (split.missing_left & (x != x))
    low, high = split.first_category, split.end_category
    while low < high:
        middle = low + (high - low) // 2
        left |= categories[middle] == x
        low, high = (middle + 1, high) if categories[middle] < x else (low, middle)
    return left


@routine
def mark_left(split: Any, categories: Ints, column: Floats, flags: Ints, bit: int) -> None:
    """Set `bit` in the flags of the rows that go left: `goes_left` in loops that vectorise."""
    threshold, missing_left = split.threshold, split.missing_left
    for row in range(len(column)):
        x = column[row]
        flags[row] |= bit if (x <= threshold) | (missing_left & (x != x)) else 0

    at = split.first_category
    while at < split.end_category:  # one pass for each run of 64 codes
        first, members = categories[at], 0
        while at < split.end_category and categories[at] - first < 64:
            members |= 1 << (categories[at] - first)
            at += 1
        for row in range(len(column)):
            x = column[row] - first
            code = np.int32(x if (x >= 0) & (x < 64) else 0.0)
            is_member = (code + first == column[row]) & (members >> code & 1 == 1)
            flags[row] |= bit if is_member else 0


class Router:
    """An ensemble laid out for prediction."""

    def __init__(self, trees: Ensemble) -> None:
        self.nodes, self.roots = lay_out(trees, np.arange(trees.n_features))
        self.categories = np.array(trees.categories, np.int32)
        self.first_output = np.array(trees.first_output, np.int32)
        self.value = np.array(trees.value[self.nodes["source"]], float, order="C")
        self.base = np.array(trees.base, float)

    def predict(self, matrix: Floats) -> Floats:
        scores = np.tile(self.base, (len(matrix), 1))
        work = np.empty((2, PREDICT_ROWS), np.uint32)
        trees = (self.nodes, self.categories, self.roots, self.first_output, self.value)
        for start in range(0, len(matrix), 64 * PREDICT_ROWS):
            part = slice(start, start + 64 * PREDICT_ROWS)
            _add_leaves(trees, np.array(matrix[part], float, order="C"), work, scores[part])
        return scores


@kernel
def _add_leaves(trees: tuple[np.ndarray, ...], matrix: Floats, work: Ints, scores: Floats) -> None:
    nodes, categories, roots, first_output, value = trees
    for start in range(0, len(matrix), PREDICT_ROWS):
        rows = matrix[start : start + PREDICT_ROWS]
        for tree in range(len(roots)):
            _find_leaves(nodes, categories, roots[tree], rows, work)
            for output in range(value.shape[1]):
                for row in range(len(rows)):
                    scores[start + row, first_output[tree] + output] += value[work[0, row], output]


@routine
def _find_leaves(nodes: Nodes, categories: Ints, root: int, rows: Floats, work: Ints) -> None:
    """Leave each row's leaf in `work[0]`. All rows step together, so that their loads overlap."""
    position, moving = work[0], work[1]
    for row in range(len(rows)):
        position[row], moving[row] = root, row
    count = len(rows) if nodes[root].player >= 0 else 0
    while count:
        kept = 0
        for index in range(count):
            row = moving[index]
            at = position[row]
            left = goes_left(nodes[at], categories, rows[row, np.uint32(nodes[at].feature)])
            right = nodes[at + 1].end
            position[row] = right + left * (at + 1 - right)
            moving[kept] = row
            kept += nodes[position[row]].player >= 0
        count = kept
