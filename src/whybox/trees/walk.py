"""The path-dependent game at any depth: one walk of each tree for a block of rows.

Let each player be present with probability t. Given the path so far, a row then goes left at a
split with probability m(t), and G(t) = m G_left + (1 − m) G_right is its expected leaf value. A
player's Shapley value is the integral over t of what its presence changes (Owen's formula). A split
that is reached with probability P(t) adds to that of its own player

    ∫₀¹ P (u c / f²) (G_left − G_right) dt,    where m = s + u t / f.

Here s is the left child's share of the cover, c the player's reach before the split, and
f = t + c (1 − t). The row's *lean* u is 1 − s if it goes left, −s if it goes right, and 0 if it has
already missed a condition on the player. P goes down the tree, and G comes up. Summed over the
splits the integrand is a polynomial, so quadrature is exact.
"""

from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Grove, Sums
from whybox.trees.layout import Nodes
from whybox.trees.routing import mark_left
from whybox.trees.weights import quadrature, sway

BLOCK = 256  # rows: long enough to vectorise, short enough to stay in the cache


class Path(NamedTuple):
    """The splits on the way to the present node, by level."""

    rule: Floats  # (2, points)
    left: Ints  # (levels, BLOCK): 1 where the row goes left
    meets: Ints  # (levels, BLOCK): 1 where it meets all conditions so far on the parent's player
    lean: Floats  # (levels, BLOCK)
    chance: Floats  # (levels, points, BLOCK): P, times the point's weight
    expected: Floats  # (levels, 2, points, BLOCK): G of a left and of a right child
    credit: Floats  # (points, BLOCK): the integrand of the split last left
    paired: Ints  # (slots,)


@dataclass(frozen=True, eq=False)
class Walk:
    grove: Grove

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        rule, levels = quadrature(self.grove.slots), self.grove.depth + 1
        block = (rule.shape[1], BLOCK)
        left, meets = np.ones((2, levels, BLOCK), np.int64)
        chance, expected = np.empty((levels, *block)), np.empty((levels, 2, *block))
        chance[0] = rule[1, :, None]
        lean, paired = np.empty((levels, BLOCK)), np.empty(self.grove.slots, np.int64)
        path = Path(rule, left, meets, lean, chance, expected, np.empty(block), paired)
        _walk(self.grove, sums, pairs, path)


@kernel
def _walk(grove: Grove, sums: Sums, pairs: Ints | None, path: Path) -> None:
    nodes = grove.nodes
    for start in range(0, sums.columns.shape[1], BLOCK):
        stop = start + BLOCK
        for root in grove.roots:
            for at in range(root, nodes[root].end):
                if nodes[at].player >= 0:
                    _enter(grove, at, sums.columns[nodes[at].feature, start:stop], path)
                    continue
                done = at
                while done > root and nodes[nodes[done].parent].end == at + 1:
                    done = nodes[done].parent
                    total = sums.totals[nodes[done].player, start:stop]
                    _leave(nodes, done, sums.leaf_values, path, total, pairs)
                    if pairs is not None:
                        _pair(nodes, done, path, (sums.totals, pairs, start))


@routine
def _enter(grove: Grove, at: int, column: Floats, path: Path) -> None:
    """Find the rows' chance of reaching a split, and their lean at it."""
    nodes, rows = grove.nodes, len(column)
    split, level = nodes[at], np.uint32(nodes[at].level)
    if level > 0:
        earlier, is_right = nodes[nodes[split.parent].earlier], at != split.parent + 1
        meets, before, left = path.meets[level], path.meets[earlier.level], path.left[level - 1]
        for row in range(rows):
            meets[row] = before[row] & (left[row] ^ is_right)
        lean, share = path.lean[level - 1], split.share
        for point in range(path.rule.shape[1]):
            t = path.rule[0, point]
            pull = (-t if is_right else t) / (t + earlier.reach * (1 - t))
            above, chance = path.chance[level - 1, point], path.chance[level, point]
            for row in range(rows):
                chance[row] = above[row] * (share + pull * lean[row])

    left, lean, share = path.left[level], path.lean[level], nodes[at + 1].share
    before = path.meets[nodes[split.earlier].level]
    for row in range(rows):
        left[row] = 0
    mark_left(split, grove.categories, column, left, 1)
    for row in range(rows):
        towards = 1 - share if left[row] else -share
        lean[row] = towards if before[row] else 0.0


@routine
def _leave(
    nodes: Nodes, at: int, leaf_values: Floats, path: Path, total: Floats, pairs: Ints | None
) -> None:
    """Credit a split's player, and pass the split's expected value up."""
    split, level = nodes[at], np.uint32(nodes[at].level)
    left, right = at + 1, nodes[at + 1].end
    left_splits, right_splits = nodes[left].player >= 0, nodes[right].player >= 0
    left_value, right_value = leaf_values[left], leaf_values[right]
    lean, share, reach = path.lean[level], nodes[left].share, nodes[split.earlier].reach
    for point in range(path.rule.shape[1]):
        t = path.rule[0, point]
        inverse = 1 / (t + reach * (1 - t))
        pull, weight = t * inverse, reach * inverse * inverse
        chance, credit = path.chance[level, point], path.credit[point]
        lefts, rights = path.expected[level + 1, 0, point], path.expected[level + 1, 1, point]
        expected = path.expected[level, np.uint32(at != split.parent + 1), point]
        for row in range(len(total)):
            if_left, if_right, u = lefts[row], rights[row], lean[row]
            if_right = if_right if right_splits else right_value
            gap = (if_left if left_splits else left_value) - if_right
            amount = weight * u * chance[row] * gap
            expected[row] = if_right + gap * (share + pull * u)
            total[row] += amount
            if pairs is not None:
                credit[row] = amount


@routine
def _pair(nodes: Nodes, at: int, path: Path, block: tuple[Floats, Ints, int]) -> None:
    """Credit a split's pairs: its integrand times the sway of each other player above it."""
    totals, pairs, start = block
    edge = nodes[at]
    for slot in range(edge.slots):
        path.paired[slot] = slot == edge.slot
    while edge.level > 0:
        other = nodes[edge.parent]
        if not path.paired[other.slot]:
            path.paired[other.slot] = True
            meets = path.meets[edge.level]
            total = totals[pairs[nodes[at].player, other.player], start : start + BLOCK]
            for point in range(path.rule.shape[1]):
                credit, (met, missed) = path.credit[point], sway(edge.reach, path.rule[0, point])
                for row in range(len(total)):
                    total[row] += credit[row] * (met if meets[row] else missed)
        edge = other
