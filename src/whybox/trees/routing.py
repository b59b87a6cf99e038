"""Which way rows go at a split, and so what an ensemble predicts."""

from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, plain, routine
from whybox.trees.flat import FlatTrees
from whybox.trees.grove import Grove, is_symmetric
from whybox.trees.layout import lay_out
from whybox.trees.vectors import bits, fill, load_as, store, where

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
    left = bits(x <= split.threshold) | bits(x != x) & -np.int64(split.missing_left)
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
        value = np.array(trees.value[nodes["source"]], float, order="C")
        splits = np.flatnonzero(nodes["player"] >= 0).astype(np.int32)
        self.grove, self.base = Grove.of(trees, nodes, roots), np.array(trees.base, float)
        self.parts = splits, np.array(trees.first_output, np.int32), value, is_symmetric(self.grove)

    def predict(self, matrix: Floats) -> Floats:
        scores, matrix = self.base[None].repeat(len(matrix), axis=0), plain(matrix)
        work = np.empty((matrix.shape[1], BLOCK)), np.empty(BLOCK, np.int32)
        step = BLOCK * (1 + STEP // (BLOCK * len(self.grove.roots) + 1))
        for at in range(0, len(matrix), step):
            _predict(self.grove, self.parts, matrix[at : at + step], work, scores[at : at + step])
        return scores


@kernel
def _predict(
    grove: Grove,
    parts: tuple[Ints, Ints, Floats, bool],
    matrix: Floats,
    work: tuple[Floats, Ints],
    scores: Floats,
) -> None:
    """Each split in turn moves on the rows of a block that stand at it."""
    (splits, first_output, value, symmetric), (columns, leaves), nodes = parts, work, grove.nodes
    for start in range(0, len(matrix), BLOCK):
        rows = min(BLOCK, len(matrix) - start)
        for row in range(rows):
            for feature in range(len(columns)):
                columns[feature, row] = matrix[np.uint32(start + row), feature]
        for tree in range(len(grove.roots)):
            root = grove.roots[tree]
            position = where(-2 << rows - 1, -1, fill(root, WIDTH))
            rank, end = np.int64(nodes[root].rank), nodes[root].rank + (nodes[root].end - root) // 2
            at = np.int64(root)
            while symmetric and nodes[at].player >= 0:  # the first split of a level stands for all
                x = load_as(columns, nodes[at].feature * BLOCK, WIDTH)
                left = left_lanes(nodes[at], grove.categories, x)
                position = position + where(left, 1, fill(np.int32(nodes[at + 1].end - at), WIDTH))
                at, rank = at + 1, end
            while rank < end:
                at = splits[np.uint32(rank)]
                split, is_here = nodes[np.uint32(at)], position == at
                # Among many rows, a small subtree is quicker to pass through than to test.
                if split.end - at >= rows and not bits(is_here):
                    rank += (split.end - at) >> 1
                    continue
                x = load_as(columns, split.feature * BLOCK, WIDTH)
                right = fill(nodes[np.uint32(at + 1)].end, WIDTH)
                child = where(left_lanes(split, grove.categories, x), at + 1, right)
                position, rank = where(is_here, child, position), rank + 1
            store(leaves, 0, position)
            for output in range(value.shape[1]):
                total = scores[start:, first_output[tree] + output]
                for row in range(rows):
                    total[row] += value[np.uint32(leaves[row]), output]
