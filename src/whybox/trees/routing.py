"""Which way rows go at a split, and so what an ensemble predicts."""

from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.flat import FlatTrees
from whybox.trees.grove import Grove
from whybox.trees.layout import lay_out
from whybox.trees.vectors import aligned, bits, load_as, store, where

BLOCK = 64  # rows
WIDTH = (0,) * BLOCK
STEP = 2**21  # rows × trees in one call: Ctrl-C waits for it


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
    left = bits(x <= split.threshold) | (bits(x != x) if split.missing_left else 0)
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
        self.grove = Grove.of(trees, nodes, roots)
        value = np.array(trees.value[nodes["source"]], float, order="C")
        self.leaves = np.array(trees.first_output, np.int32), value
        self.base = np.array(trees.base, float)

    def predict(self, matrix: Floats) -> Floats:
        scores = self.base[None].repeat(len(matrix), axis=0)
        matrix = np.require(matrix, float, ["C", "W"])  # any other kind would compile anew
        columns, position = aligned((matrix.shape[1], BLOCK), make=np.empty), np.empty(BLOCK, "u4")
        work = columns, position, np.empty(self.grove.depth + 1, np.int64)
        step = BLOCK * (1 + STEP // (BLOCK * len(self.grove.roots) + 1))
        for at in range(0, len(matrix), step):
            _predict(self.grove, self.leaves, matrix[at : at + step], work, scores[at : at + step])
        return scores


@kernel
def _predict(
    grove: Grove,
    leaves: tuple[Ints, Floats],
    matrix: Floats,
    work: tuple[Floats, Ints, Ints],
    scores: Floats,
) -> None:
    """A block of rows goes down each tree together, as the bits of a whole number."""
    (first_output, value), (columns, position, reaching) = leaves, work
    for start in range(0, len(matrix), BLOCK):
        rows = min(BLOCK, len(matrix) - start)
        for row in range(rows):
            for feature in range(len(columns)):
                columns[feature, row] = matrix[np.uint32(start + row), feature]
        for tree in range(len(grove.roots)):
            at, reaching[0] = np.uint32(grove.roots[tree]), ~(-2 << rows - 1)
            end = grove.nodes[at].end
            while at < end:
                node = grove.nodes[at]
                lefts = np.uint32(node.lefts)
                here = reaching[lefts]
                # Among many rows, a small subtree is quicker to walk than to foresee as empty.
                if (node.end - at >= rows) & (here == 0):
                    at = np.uint32(node.end)
                    continue
                if node.player < 0:
                    store(position, 0, where(here, at, load_as(position, 0, WIDTH)))
                else:
                    x = load_as(columns, node.feature * BLOCK, WIDTH)
                    left = left_lanes(node, grove.categories, x)
                    reaching[lefts], reaching[np.uint32(lefts + 1)] = here & ~left, here & left
                at = np.uint32(at + 1)
            for output in range(value.shape[1]):
                total = scores[start:, first_output[tree] + output]
                for row in range(rows):
                    total[row] += value[position[row], output]
