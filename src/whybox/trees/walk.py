"""The path-dependent game at any depth: one walk of each tree for a block of rows.

Let h_j be 1 if a row meets all of a path's conditions on player j, and c_j the product of the
path's shares for j. With f_j = h_j t + c_j (1 − t) and r_j = (h_j − c_j) / f_j, a leaf of value w adds

    w ∫₀¹ r_i Π_j f_j dt to the value of i, and w ∫₀¹ r_i r_k Π_j f_j dt to the pair i, k.

The products go down the tree and their sums over leaves come up. An edge changes one player's r,
and is credited with the change times the sum below it; along a path the changes add up to r. The
integrands are polynomials, so quadrature is exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Grove, Sums
from whybox.trees.layout import Nodes
from whybox.trees.routing import mark_left
from whybox.trees.weights import quadrature

BLOCK = 128  # rows: long enough to vectorise, short enough to stay in the cache
MISSED_BEFORE, MISSED_HERE, MET = 0, 1, 2


class Path(NamedTuple):
    """The nodes on the way to the present one, by level."""

    rule: Floats  # (2, points)
    left: Ints  # (levels, BLOCK): 1 where the row goes left at the node
    state: Ints  # (levels, BLOCK): how the row stands with the player of the edge into the node
    product: Floats  # (levels, points, BLOCK)
    below: Floats  # (levels, points, BLOCK): the sum of value × product over the leaves so far
    seen: Ints  # (slots,): whether the slot has been paired with the present edge


@dataclass(frozen=True, eq=False)
class Walk:
    grove: Grove

    def add(self, sums: Sums, pairs: Ints | None) -> None:
        rule, levels = quadrature(self.grove.slots), self.grove.depth + 1
        left, state = np.full((2, levels, BLOCK), MET)
        product, below = np.zeros((2, levels, rule.shape[1], BLOCK))
        product[0] = rule[1, :, None]
        path = Path(rule, left, state, product, below, np.empty(self.grove.slots, np.int64))
        _walk(self.grove, sums, pairs, path)


@kernel
def _walk(grove: Grove, sums: Sums, pairs: Ints | None, path: Path) -> None:
    nodes = grove.nodes
    for start in range(0, sums.columns.shape[1], BLOCK):
        rows = min(BLOCK, sums.columns.shape[1] - start)
        for root in grove.roots:
            for at in range(root, nodes[root].end):
                node = nodes[at]
                if at > root:
                    _enter(nodes, at, sums.leaf_values[at], path, rows)
                if node.player >= 0:
                    left = path.left[node.level]
                    for row in range(rows):
                        left[row] = 0
                    column = sums.columns[node.feature, start : start + rows]
                    mark_left(node, grove.categories, column, left, 1)
                done = at
                while done > root and nodes[done].end == at + 1:
                    player = nodes[nodes[done].parent].player
                    _leave(nodes, done, path, sums.totals[player, start : start + rows])
                    if pairs is not None:
                        _pair(nodes, done, path, (sums.totals, pairs[player], start, rows))
                    done = nodes[done].parent


@routine
def _enter(nodes: Nodes, at: int, value: float, path: Path, rows: int) -> None:
    node = nodes[at]
    level, share, earlier = node.level, node.share, nodes[nodes[node.parent].earlier]
    state, before, left = path.state[level], path.state[earlier.level], path.left[level - 1]
    is_right = at != node.parent + 1
    for row in range(rows):
        state[row] = MISSED_HERE + (left[row] ^ is_right) if before[row] == MET else MISSED_BEFORE

    # A leaf's product goes straight into its sum. A split's sum starts at zero.
    is_leaf = node.player < 0
    scale = value if is_leaf else 1.0
    for point in range(path.rule.shape[1]):
        t = path.rule[0, point]
        old = scale / (t + earlier.reach * (1 - t))
        missed = node.reach * (1 - t) * old
        met, stays = missed + t * old, share * scale
        above, below = path.product[level - 1, point], path.below[level, point]
        product = below if is_leaf else path.product[level, point]
        for row in range(rows):
            factor = missed if state[row] == MISSED_HERE else stays
            product[row] = above[row] * (met if state[row] == MET else factor)
        if not is_leaf:
            for row in range(rows):
                below[row] = 0.0


@routine
def _leave(nodes: Nodes, at: int, path: Path, total: Floats) -> None:
    """Pass the node's sum up, and credit its edge. The credit stays in `below`, for `_pair`."""
    node = nodes[at]
    state, earlier = path.state[node.level], nodes[nodes[node.parent].earlier]
    for point in range(path.rule.shape[1]):
        t = path.rule[0, point]
        old = ratio_met(earlier.reach, t)
        met, missed = ratio_met(node.reach, t) - old, 1 / (t - 1) - old
        above, below = path.below[node.level - 1, point], path.below[node.level, point]
        for row in range(len(total)):
            change = missed if state[row] == MISSED_HERE else 0.0
            credit = below[row] * (met if state[row] == MET else change)
            above[row] += below[row]
            total[row] += credit
            below[row] = credit


@routine
def _pair(nodes: Nodes, at: int, path: Path, block: tuple[Floats, Ints, int, int]) -> None:
    """Credit the edge's pairs: its own credit times the present r of each other player above."""
    totals, terms, start, rows = block
    for slot in range(nodes[at].slots):
        path.seen[slot] = slot == nodes[nodes[at].parent].slot
    edge = nodes[nodes[at].parent]
    while edge.level > 0:
        split = nodes[edge.parent]
        if not path.seen[split.slot]:
            path.seen[split.slot] = True
            state, total = path.state[edge.level], totals[terms[split.player], start : start + rows]
            for point in range(path.rule.shape[1]):
                t = path.rule[0, point]
                met, missed = ratio_met(edge.reach, t), 1 / (t - 1)
                credit = path.below[nodes[at].level, point]
                for row in range(rows):
                    total[row] += credit[row] * (met if state[row] == MET else missed)
        edge = split


@routine
def ratio_met(reach: float, t: float) -> float:
    """r where h is 1. Where h is 0 it is 1 / (t − 1), whatever the reach."""
    return (1 - reach) / (t + reach * (1 - t))
