"""Which way rows go at a split, and so what an ensemble predicts."""

from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.flat import FlatTrees
from whybox.trees.layout import Nodes, lay_out
from whybox.trees.vectors import bits

BLOCK = 64  # rows
Splits = tuple[Nodes, Ints, Ints]  # the nodes, their categories, and each node's two steps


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
def left_lanes(split: Any, categories: Ints, x: Any) -> int:
    """For a vector of values: a bit for each that goes left."""
    left = bits(x <= split.threshold) | (~bits(x == x) if split.missing_left else 0)
    for at in range(split.first_category, split.end_category):
        left |= bits(x == categories[at])
    return left


@routine
def mark_left(split: Any, categories: Ints, column: Floats, flags: Ints, bit: int) -> None:
    """Set `bit` in the flags of the rows that go left: `goes_left` in loops that vectorise."""
    threshold = split.threshold
    if threshold != threshold:
        _mark_members(split, categories, column, flags, bit)
    elif split.missing_left:
        for row in range(len(column)):
            flags[row] |= 0 if column[row] > threshold else bit
    else:
        for row in range(len(column)):
            flags[row] |= bit if column[row] <= threshold else 0


@routine
def _mark_members(split: Any, categories: Ints, column: Floats, flags: Ints, bit: int) -> None:
    if split.missing_left:
        for row in range(len(column)):
            flags[row] |= bit if column[row] != column[row] else 0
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

    def __init__(self, trees: FlatTrees) -> None:
        nodes, roots = lay_out(trees, np.arange(trees.n_features))
        at = np.arange(len(nodes))
        # Right, then left. A leaf leads to itself.
        steps = np.where(nodes["player"] < 0, at, [np.roll(nodes["end"], -1), at + 1])
        categories = np.array(trees.categories, np.int32)
        self.splits = nodes, categories, np.array(steps.T, np.uint32, order="C")
        value = np.array(trees.value[nodes["source"]], float, order="C")
        self.leaves = roots, np.array(trees.first_output, np.int32), value
        self.base = np.array(trees.base, float)

    def predict(self, matrix: Floats) -> Floats:
        scores, position = np.tile(self.base, (len(matrix), 1)), np.empty(BLOCK, np.uint32)
        matrix = np.require(matrix, float, ["C", "A", "W"])  # any other kind would compile anew
        _add_leaves(self.splits, self.leaves, matrix, position, scores)
        return scores


@kernel
def _add_leaves(
    splits: Splits,
    leaves: tuple[Ints, Ints, Floats],
    matrix: Floats,
    position: Ints,
    scores: Floats,
) -> None:
    roots, first_output, value = leaves
    for start in range(0, len(matrix), BLOCK):
        rows = matrix[start : start + BLOCK]
        for tree in range(len(roots)):
            _find_leaves(splits, roots[tree], rows, position)
            for output in range(value.shape[1]):
                total = scores[start:, first_output[tree] + output]
                for row in range(len(rows)):
                    total[row] += value[position[row], output]


@routine
def _find_leaves(splits: Splits, root: int, rows: Floats, position: Ints) -> None:
    """All rows step down together and by look-up, so that no branch is mispredicted."""
    nodes, categories, steps = splits
    for row in range(len(rows)):
        position[row] = root
    is_moving = nodes[root].player >= 0
    while is_moving:
        is_moving = False
        for row in range(len(rows)):
            at = position[row]
            left = goes_left(nodes[at], categories, rows[row, np.uint32(nodes[at].feature)])
            position[row] = at = steps[at, np.uint32(left)]
            is_moving |= nodes[at].player >= 0
