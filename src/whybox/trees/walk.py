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

from threading import Event
from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.threads import check_stop
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Grove, Sums
from whybox.trees.layout import Nodes
from whybox.trees.routing import left_lanes
from whybox.trees.vectors import aligned, fill, fma, load_as, store, where
from whybox.trees.weights import quadratures

WIDE, NARROW = (0,) * 32, (0,) * 8  # rows in a vector. Both give a row the same bits
# A level's vectors: the lean, then for each point P, and G of the left and of the right child.
CHANCE, LEFT, RIGHT, POINT = 1, 2, 3, 3
STEP = 2**31  # nodes × slots × rows in one call: Ctrl-C waits for it


class Path(NamedTuple):
    """The splits on the way to the present node. Level 0 sends all rows to the root."""

    width: tuple[int, ...]
    vectors: Floats  # (levels, at least 1 + 3 × points, width)
    factors: Floats  # (levels, points, 2): t / f, and c / f² times the point's weight
    meets: Ints  # (levels, 3): a bit for each row that meets a player's conditions
    paired: Ints  # (slots,)


def padded(rows: int) -> int:
    """The walk takes whole vectors of rows."""
    return rows + -rows % len(NARROW if rows <= len(NARROW) else WIDE)


class Walk:
    def __init__(self, grove: Grove, slots: Ints) -> None:
        self.grove, self.points = grove, (slots + 1) // 2
        self.rules = quadratures(int(self.points.max()))
        self.cost = int((grove.nodes["end"][grove.roots] - grove.roots) @ slots)

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        grove, points, rows = self.grove, self.rules.shape[1], sums.totals.shape[1]
        levels, width = grove.depth + 1, WIDE if rows >= len(WIDE) else NARROW
        # An odd count of vectors keeps the levels from colliding in the cache.
        vectors = aligned((levels, (1 + POINT * points) | 1, len(width)), make=np.empty)
        meets, paired = np.empty((levels, 3), np.int64), np.empty(grove.slots, np.int64)
        path = Path(width, vectors, np.zeros((levels, points, 2)), meets, paired)
        vectors[0], meets[0] = 1, -1
        step = len(WIDE) * (1 + STEP // (len(WIDE) * self.cost * (pairs is None or grove.slots)))
        for start in range(0, rows, step):
            check_stop(stop)
            _walk(grove, self.rules, self.points, sums, pairs, path, start, min(start + step, rows))


@kernel
def _walk(
    grove: Grove,
    rules: Floats,
    points: Ints,
    sums: Sums,
    pairs: Ints | None,
    path: Path,
    first: int,
    last: int,
) -> None:
    nodes, stride = grove.nodes, sums.totals.shape[1]
    for start in range(first, last, len(path.width)):
        for tree in range(len(points)):
            root, rule = np.uint32(grove.roots[tree]), rules[points[tree] - 1, : points[tree]]
            at = root
            while at < nodes[root].end:
                x = load_as(sums.columns, nodes[at].feature * stride + start, path.width)
                left = left_lanes(nodes[at], grove.categories, x)
                credit = _enter(nodes, at, left, sums.leaf_values, rule, path, pairs)
                if nodes[at].end > at + 3:
                    at = np.uint32(at + 1 + (nodes[np.uint32(at + 1)].player < 0))
                    continue
                while True:  # up, past the splits that have no more below them
                    place, parent = nodes[at].player * stride + start, np.uint32(nodes[at].parent)
                    store(sums.totals, place, load_as(sums.totals, place, path.width) + credit)
                    if pairs is not None:
                        _pair(nodes, at, rule, path, (sums.totals, pairs, start))
                    if at == root or nodes[parent].end > nodes[at].end + 1:
                        break
                    at = parent
                    credit = _leave(nodes, at, sums.leaf_values, len(rule), path, pairs)
                at = np.uint32(nodes[at].end)


@routine
def _enter(
    nodes: Nodes, at: int, left: int, values: Floats, rule: Floats, path: Path, pairs: Ints | None
) -> Any:
    """Find the rows' lean and chance at a split. Between two leaves, do `_leave` as well."""
    split, meets, factors = nodes[at], path.meets, path.factors
    earlier, is_right = nodes[np.uint32(split.earlier)], at > split.parent + 1
    above, level = np.uint32(split.level), np.uint32(split.level + 1)
    # The rows that meet all on the parent's player, then on this one's to the left and the right.
    meets[level, 0] = meets[above, np.uint32(1 + is_right)]
    before = meets[np.uint32(earlier.level + 1), 0]
    meets[level, 1], meets[level, 2] = before & left, before & ~left

    share, own_share, reach = nodes[np.uint32(at + 1)].share, split.share, earlier.reach
    right_value, is_last = values[np.uint32(at + 2)], split.end == at + 3
    gap, sign = values[np.uint32(at + 1)] - right_value, -1.0 if is_right else 1.0
    lean = where(before, where(left, fill(1 - share, path.width), -share), 0.0)
    lean_above, credit = _get(path, above, 0), fill(0.0, path.width)
    for point in range(len(rule)):
        t, own = rule[point, 0], point * POINT
        inverse = 1 / (t + reach * (1 - t))
        pull, weight = t * inverse, rule[point, 1] * reach * inverse * inverse
        turn = fma(lean_above, sign * factors[above, point, 0], own_share)
        chance = _get(path, above, own + CHANCE) * turn
        if is_last:
            expected = fma(lean, pull * gap, right_value + share * gap)
            _put(path, above, own + LEFT + is_right, expected)
            credit = fma(chance, weight * gap, credit)
            if pairs is not None:
                _put(path, level, own + CHANCE, chance * (weight * gap) * lean)
        else:
            factors[level, point, 0], factors[level, point, 1] = pull, weight
            _put(path, level, own + CHANCE, chance)
    if not is_last:
        _put(path, level, 0, lean)
    return credit * lean


@routine
def _leave(
    nodes: Nodes, at: int, values: Floats, points: int, path: Path, pairs: Ints | None
) -> Any:
    """Pass a split's expected value up. Returns what its player gains."""
    split, left = nodes[at], np.uint32(at + 1)
    right, share = np.uint32(nodes[left].end), nodes[left].share
    left_splits, right_splits = nodes[left].player >= 0, nodes[right].player >= 0
    left_value, right_value = values[left], values[right]
    level, side = np.uint32(split.level + 1), RIGHT if at > split.parent + 1 else LEFT
    lean, credit = _get(path, level, 0), fill(0.0, path.width)
    for point in range(points):
        own = point * POINT
        pull, weight = path.factors[level, point, 0], path.factors[level, point, 1]
        if_right = where(right_splits, _get(path, level, own + RIGHT), right_value)
        gap = where(left_splits, _get(path, level, own + LEFT), left_value) - if_right
        amount = _get(path, level, own + CHANCE) * gap
        _put(path, level - 1, own + side, fma(gap, fma(lean, pull, share), if_right))
        credit = fma(amount, weight, credit)
        if pairs is not None:
            _put(path, level, own + CHANCE, amount * weight * lean)
    return credit * lean


@routine
def _pair(nodes: Nodes, at: int, rule: Floats, path: Path, block: tuple[Floats, Ints, int]) -> None:
    """Credit a split's pairs: its integrand, times how each player above it sways its chance."""
    (totals, pairs, start), edge, level = block, nodes[at], nodes[at].level + 1
    for slot in range(edge.slots):
        path.paired[slot] = slot == edge.slot
    while edge.level > 0:
        other = nodes[edge.parent]
        if not path.paired[other.slot]:
            path.paired[other.slot], meets = True, path.meets[edge.level + 1, 0]
            place = pairs[nodes[at].player, other.player] * totals.shape[1] + start
            total = load_as(totals, place, path.width)
            for point in range(len(rule)):
                t, integrand = rule[point, 0], _get(path, level, point * POINT + CHANCE)
                met = fill((1 - edge.reach) / (t + edge.reach * (1 - t)), path.width)
                total = fma(integrand, where(meets, met, 1 / (t - 1)), total)
            store(totals, place, total)
        edge = other


@routine
def _get(path: Path, level: int, place: int) -> Any:
    at = (np.int64(level) * path.vectors.shape[1] + place) * len(path.width)
    return load_as(path.vectors, at, path.width)


@routine
def _put(path: Path, level: int, place: int, lanes: Any) -> None:
    store(path.vectors, (np.int64(level) * path.vectors.shape[1] + place) * len(path.width), lanes)
