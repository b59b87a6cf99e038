"""The interventional game for a few rows, which are taken one at a time.

The patterns of slots that the background misses at each leaf are kept. The sums are those of
`leaves` and `twigs`, in the same order, so a row gets the same bits as in a large batch.
"""

from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Grove, Sums
from whybox.trees.keys import TWIG_BITS, Census, find_missed
from whybox.trees.leaves import count_bits, lowest_bit
from whybox.trees.routing import goes_left
from whybox.trees.vectors import bits, fill, load_as, store, where
from whybox.trees.weights import EXACT_SLOTS, scaled_weights

SLOTS, SCAN = (0,) * 16, (0,) * 32  # the widths of vectors


class Patterns(NamedTuple):
    twigs: Ints
    starts: Ints  # (leaves + 1,)
    missed: Ints
    counts: Floats
    weights: Floats

    @classmethod
    def of(cls, grove: Grove, census: Census, room: int) -> "Patterns | None":
        """None if there are more than `room`."""
        leaves = (grove.nodes["end"][census.twigs] - census.twigs + 1) // 2
        room = min(room, leaves @ np.diff(census.starts))
        starts, weights = np.zeros(leaves.sum() + 1, np.int64), scaled_weights(grove.slots)
        missed, counts = np.zeros(room + len(SCAN), np.int64), np.zeros(room)
        places = np.zeros(1 << min(grove.slots, EXACT_SLOTS), np.int64)
        if not _gather(grove, census, places, cls(census.twigs, starts, missed, counts, weights)):
            return None
        kept = missed[: starts[-1] + len(SCAN)].copy(), counts[: starts[-1]].copy()
        return cls(census.twigs, starts, *kept, weights)

    def add(self, grove: Grove, sums: Sums, divisor: float) -> None:
        stack, players, touched = np.empty((3, grove.depth + TWIG_BITS + 1), np.int64)
        work = (
            stack,
            players,
            touched,
            np.empty(grove.slots + len(SLOTS)),
            np.zeros(len(sums.totals)),
        )
        _add_rows(grove, self, sums, divisor, work)


@kernel
def _gather(grove: Grove, census: Census, places: Ints, found: Patterns) -> bool:
    nodes, leaves, end = grove.nodes, 0, 0
    for index in range(len(census.twigs)):
        twig, first, last = census.twigs[index], census.starts[index], census.starts[index + 1]
        for leaf in range(twig, nodes[twig].end):
            if nodes[leaf].player >= 0:
                continue
            start = end
            if start + last - first > len(found.counts):
                return False
            find_missed(nodes, twig, leaf, census.keys[first:last], found.missed[start:])
            for key in range(last - first):
                missed, place = found.missed[start + key], end
                if nodes[leaf].slots <= EXACT_SLOTS:  # else merging would change the rounding
                    place = places[missed] - 1 if places[missed] > start else end
                    places[missed] = place + 1
                found.missed[place] = missed
                found.counts[place] += census.counts[first + key]
                end += place == end
            leaves += 1
            found.starts[leaves] = end
    return True


@kernel
def _add_rows(grove: Grove, patterns: Patterns, sums: Sums, divisor: float, work: tuple) -> None:
    nodes, (stack, players, touched, solved, own) = grove.nodes, work
    for row in range(sums.totals.shape[1]):
        leaves = 0
        for twig in patterns.twigs:
            first, used = twig, nodes[twig].slots
            while nodes[first].parent == first - 1:
                first -= 1
            stack[0] *= nodes[first].level > 0
            for at in range(np.uint32(first), np.uint32(nodes[twig].end)):
                node = nodes[at]
                lefts, slots = np.uint32(node.lefts), np.uint32(node.slots)
                lacks = stack[lefts]
                if node.player >= 0:
                    x, bit = sums.columns[np.uint32(node.feature), row], 1 << node.slot
                    left = bit * goes_left(node, grove.categories, x)
                    stack[lefts], stack[np.uint32(lefts + 1)] = lacks | left, lacks | left ^ bit
                    players[np.uint32(node.slot)] = touched[np.uint32(used)] = node.player
                    used += at >= twig
                    continue
                _solve(patterns, leaves, lacks, slots, solved)
                value = sums.leaf_values[at] / divisor
                for slot in range(slots):
                    own[np.uint32(players[slot])] += value * solved[slot]
                leaves += 1
            for index in range(used):
                player = np.uint32(players[index] if index < nodes[twig].slots else touched[index])
                sums.totals[player, row] += own[player]
                own[player] = 0.0


@routine
def _solve(patterns: Patterns, leaf: int, lacks: int, slots: int, solved: Floats) -> None:
    """As `leaves._by_matching`, for all slots at once."""
    start, stop = patterns.starts[np.uint32(leaf)], patterns.starts[np.uint32(leaf + 1)]
    weights, a, first = patterns.weights, count_bits(lacks), 0
    losses = weights[a - 1]  # the table is symmetric
    while first < slots:
        gains, loss, at = fill(0.0, SLOTS), 0.0, start
        while at < stop:
            agreeing = bits(load_as(patterns.missed, at, SCAN) & lacks == 0)
            agreeing &= ~(-1 << min(stop - at, len(SCAN)))
            while agreeing:
                other = np.uint32(at + lowest_bit(agreeing))
                needs, count = patterns.missed[other], patterns.counts[other]
                b = count_bits(needs)
                loss += count * losses[np.uint32(b)]
                gain = count * weights[np.uint32(a), np.uint32(max(b - 1, 0))]
                gains, agreeing = (
                    where(needs >> first, gains + gain, gains),
                    agreeing & agreeing - 1,
                )
            at += len(SCAN)
        store(solved, first, where(lacks >> first, -loss, gains))
        first += len(SLOTS)
