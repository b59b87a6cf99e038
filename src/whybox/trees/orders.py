"""What each player adds to the trees' margins, along random orders of the players.

Along an order, a mixed row starts as a background row and takes one player a step from the
explained row. Each node is reached on an interval of the steps. Where the two rows part, a split
cuts that interval at its player's step, and the player gains the first leaf after the cut less the
last leaf before it. So one walk of a tree gives all steps, for `ORDERS` orders at once.
"""

from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Grove
from whybox.trees.layout import Nodes
from whybox.trees.routing import goes_left, left_lanes
from whybox.trees.vectors import LANES, aligned, bits, load, store, where

PAIRS = 64  # background rows in a visit. Each gets an order, and its reverse
ORDERS = 2 * PAIRS
# Where the walk keeps, for each level: an interval and its cut, then the first and the last leaf
# value of the child that the explained row takes, and of the other.
START, STOP, CUT, NEAR, FAR, LEVEL = (ORDERS * place for place in (0, 1, 2, 3, 5, 7))


class Orders(NamedTuple):
    """Each is one explained row with `PAIRS` background rows. Order k + PAIRS reverses order k."""

    rows: Ints  # (visits,)
    others: Ints  # (visits, PAIRS)
    steps: Floats  # (visits, players + 1, ORDERS) float32: when each joins, from 1; then "never"


class Stretch(NamedTuple):
    """A run of the steps, in which the features that have several players keep one value."""

    bounds: Floats  # (visits, 2, ORDERS) float32: its first step, and one past its last
    features: Ints
    values: Floats  # (visits, features, ORDERS)
    ends: Floats  # (visits, margins, 2, ORDERS) float32: filled with its first and last margins


class Work(NamedTuple):
    columns: Floats  # (features, ORDERS): the background rows
    levels: Floats  # (depth + 1, LEVEL) float32
    near: Ints  # (depth + 1,): the child that the explained row takes


@kernel
def shuffle(seeds: Ints, spots: Floats, steps: Floats) -> None:
    """From each visit's seed, fill in its steps and one uniform number for each pair."""
    players = steps.shape[1] - 1
    for visit in range(len(seeds)):
        state, step = seeds[visit], steps[visit]
        for pair in range(PAIRS):
            state, spots[visit, pair] = _uniform(state)
            for player in range(players):
                state, spot = _uniform(state)
                other = np.uint32(spot * (player + 1))
                step[player, pair] = step[other, pair]
                step[other, pair] = player + 1
        for player in range(players):
            for pair in range(PAIRS):
                step[player, PAIRS + pair] = players + 1 - step[player, pair]
        for order in range(ORDERS):
            step[players, order] = np.inf


@routine
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state, and a number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(mixed >> np.uint64(11)) / 2.0**53


def add_gains(
    grove: Grove,
    leaves: tuple[Ints, Floats],
    both: tuple[Floats, Floats],
    visits: Orders,
    stretch: Stretch,
    gains: Floats,
) -> None:
    """Add the gains within a stretch to `gains`, (visits, margins, players + 1, ORDERS).

    `leaves` are each tree's first margin and the (width, nodes) values. `both` are the explained
    and the background rows.
    """
    columns, levels = aligned((both[0].shape[1], ORDERS)), aligned((grove.depth + 1, LEVEL), "f4")
    work = Work(columns, levels, np.empty(grove.depth + 1, np.int64))
    _add_gains(grove, leaves, both, visits, stretch, work, gains)


@kernel
def _add_gains(
    grove: Grove,
    leaves: tuple[Ints, Floats],
    both: tuple[Floats, Floats],
    visits: Orders,
    stretch: Stretch,
    work: Work,
    gains: Floats,
) -> None:
    (first_margin, values), columns, levels = leaves, work.columns, work.levels
    for visit in range(len(visits.rows)):
        for pair in range(PAIRS):
            other = both[1][visits.others[visit, pair]]
            for feature in range(len(other)):
                columns[feature, pair] = columns[feature, PAIRS + pair] = other[feature]
        for at in range(0, ORDERS, LANES):
            for index in range(len(stretch.features)):
                store(columns[stretch.features[index]], at, load(stretch.values[visit, index], at))
            # Level 0 is a split that sends the whole stretch to a root.
            store(levels, START + at, load(stretch.bounds[visit, 0], at))
            store(levels, STOP + at, load(stretch.bounds[visit, 1], at))
        mixes = both[0][visits.rows[visit]], visits.steps[visit]
        for tree in range(len(grove.roots)):
            work.near[0] = grove.roots[tree]
            for output in range(len(values)):
                margin = first_margin[tree] + output
                _walk(grove, grove.roots[tree], values[output], mixes, work, gains[visit, margin])
                ends = stretch.ends[visit, margin]
                for at in range(0, 2 * ORDERS, LANES):
                    store(ends, at, load(ends, at) + load(levels, NEAR + at))


@routine
def _walk(grove: Grove, root: int, values: Floats, mixes: tuple, work: Work, gains: Floats) -> None:
    nodes, at = grove.nodes, np.int64(root)
    while at < nodes[root].end:
        if nodes[at].player >= 0 and _enter(grove, at, mixes, work):
            at += 1
            continue
        done, at = at, np.int64(nodes[at].end)
        while done > root and nodes[nodes[done].parent].end == at:
            done = np.int64(nodes[done].parent)
            _leave(nodes, done, values, work, gains)


@routine
def _enter(grove: Grove, at: int, mixes: tuple, work: Work) -> bool:
    """Find a split's intervals and cuts. Returns whether any order reaches it."""
    (row, steps), levels, split = mixes, work.levels, grove.nodes[at]
    above, here = split.level * LEVEL, (split.level + 1) * LEVEL
    is_near, is_left = (
        at == work.near[split.level],
        goes_left(split, grove.categories, row[split.feature]),
    )
    work.near[split.level + 1] = at + 1 if is_left else grove.nodes[at + 1].end
    reached, flip = 0, -np.int64(is_left)
    for order in range(0, ORDERS, LANES):
        start, stop = load(levels, above + START + order), load(levels, above + STOP + order)
        cut = load(levels, above + CUT + order)
        if is_near:
            start = where(start < cut, cut, start)
        else:
            stop = where(cut < stop, cut, stop)
        others = load(work.columns, split.feature * ORDERS + order)
        parting = left_lanes(split, grove.categories, others) ^ flip
        store(levels, here + START + order, start)
        store(levels, here + STOP + order, stop)
        store(
            levels,
            here + CUT + order,
            where(parting, load(steps, split.player * ORDERS + order), 0),
        )
        reached |= bits(start < stop)
    return reached != 0


@routine
def _leave(nodes: Nodes, at: int, values: Floats, work: Work, gains: Floats) -> None:
    """Credit a split's player, and pass up its first and last leaf values."""
    split, levels = nodes[at], work.levels
    here, near = (split.level + 1) * LEVEL, work.near[split.level + 1]
    far = at + 1 + nodes[at + 1].end - near
    up = split.level * LEVEL + (NEAR if at == work.near[split.level] else FAR)
    near_splits, far_splits = nodes[near].player >= 0, nodes[far].player >= 0
    near_value, far_value, credit = values[near], values[far], split.player * ORDERS
    for order in range(0, ORDERS, LANES):
        lane = here + order
        near_first = where(near_splits, load(levels, lane + NEAR), near_value)
        near_last = where(near_splits, load(levels, lane + NEAR + ORDERS), near_value)
        far_first = where(far_splits, load(levels, lane + FAR), far_value)
        far_last = where(far_splits, load(levels, lane + FAR + ORDERS), far_value)
        cut = load(levels, lane + CUT)
        has_far, has_near = load(levels, lane + START) < cut, cut < load(levels, lane + STOP)
        store(levels, up + order, where(has_far, far_first, near_first))
        store(levels, up + ORDERS + order, where(has_near, near_last, far_last))
        before = load(gains, credit + order)
        after = before + (near_first - far_last)
        store(gains, credit + order, where(has_far & has_near, after, before))


@kernel
def climb(starts: Floats, steps: Floats, gains: Floats, path: Floats) -> None:
    """The margins at each step, (margins, visits, players + 1, ORDERS), from those at step 0."""
    for margin in range(len(path)):
        for visit in range(len(steps)):
            step, gain, sums = steps[visit], gains[visit, margin], path[margin, visit]
            for pair in range(PAIRS):
                sums[0, pair] = sums[0, PAIRS + pair] = starts[visit, pair, margin]
            for player in range(len(step) - 1):
                for order in range(ORDERS):
                    sums[np.uint32(step[player, order]), order] = gain[player, order]
            for at in range(ORDERS, sums.size, LANES):
                store(sums, at, load(sums, at) + load(sums, at - ORDERS))


@kernel
def credit(scores: Floats, steps: Floats, gains: Floats) -> None:
    """From the scores at each step, each player's mean gain in each pair of orders."""
    for visit in range(len(steps)):
        score, step = scores[visit], steps[visit]
        for player in range(len(step) - 1):
            for pair in range(PAIRS):
                at, back, last = np.uint32(step[player, pair]), PAIRS + pair, len(step)
                forth = score[at, pair] - score[at - 1, pair]
                gains[visit, player, pair] = (
                    forth + (score[last - at, back] - score[last - at - 1, back])
                ) / 2


def spans(grove: Grove, leaves: tuple[Ints, Floats], shape: tuple[int, int]) -> Floats:
    """(features, margins): a bound on how far each feature alone can move each margin."""
    total = np.zeros(shape)
    _add_spans(grove, leaves, np.empty((2, len(grove.nodes))), np.zeros(shape[0]), total)
    return total


@kernel
def _add_spans(
    grove: Grove, leaves: tuple[Ints, Floats], extremes: Floats, widest: Floats, total: Floats
) -> None:
    nodes, low, high = grove.nodes, extremes[0], extremes[1]
    for tree in range(len(grove.roots)):
        root = grove.roots[tree]
        for output in range(len(leaves[1])):
            for at in range(nodes[root].end - 1, root - 1, -1):
                low[at] = high[at] = leaves[1][output, at]
                if nodes[at].player >= 0:
                    right, feature = nodes[at + 1].end, nodes[at].feature
                    low[at], high[at] = min(low[at + 1], low[right]), max(high[at + 1], high[right])
                    widest[feature] = max(widest[feature], high[at] - low[at])
            for at in range(root, nodes[root].end):
                total[nodes[at].feature, leaves[0][tree] + output] += widest[nodes[at].feature]
                widest[nodes[at].feature] = 0.0
