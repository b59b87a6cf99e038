"""The interventional game of trees with too many players on a path for a key.

Each row is walked down the tree with each background row. Where the two part, the walk goes both
ways: once with the split's player taken from the row, and once from the background row. The cost
is rows × background, but hardly any two rows would share a key in such a tree.
"""

from dataclasses import dataclass
from itertools import product
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.threads import check_stop
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import BackgroundPart, Grove, Sums
from whybox.trees.routing import goes_left
from whybox.trees.weights import SCALE, scaled_weights

OPEN, ROW, BACKGROUND = 0, 1, -1
STEP = 2**12  # pairs of rows in one call: Ctrl-C waits for them


class Mix(NamedTuple):
    """The players whose source is settled on the way to a node."""

    weights: Floats
    source: Ints  # (players,)
    settled: Ints  # (slots,): players, in order
    waiting: Ints  # (slots,): for each, the node where the background row went instead


@dataclass(frozen=True, eq=False)
class Mixes:
    grove: Grove
    background: BackgroundPart

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        settled, waiting = np.empty((2, self.grove.slots), np.int64)
        weights = scaled_weights(self.grove.slots) / (SCALE * self.background.whole)
        mix = Mix(weights, np.full(len(sums.totals), OPEN), settled, waiting)
        rows, step = sums.totals.shape[1], 1 + STEP // len(self.background.weights)
        for root, start in product(self.grove.roots.tolist(), range(0, rows, step)):
            check_stop(stop)
            part = root, start, min(start + step, rows)
            _add_mixes(self.grove, part, sums, pairs, self.background, mix)


@kernel
def _add_mixes(
    grove: Grove, part: Any, sums: Sums, pairs: Ints | None, background: BackgroundPart, mix: Mix
) -> None:
    root, start, stop = part
    for row in range(start, stop):
        for other in range(len(background.weights)):
            both = sums.columns[:, row], background.columns[:, other]
            at, count = root, np.int64(0)
            while at >= 0:
                leaf, count = _descend(grove, at, both, mix, count)
                value = sums.leaf_values[leaf] * background.weights[other]
                _credit(mix, count, value, pairs, sums.totals[:, row])
                at, count = _back_up(mix, count)


@routine
def _descend(
    grove: Grove, at: int, both: tuple[Floats, Floats], mix: Mix, count: int
) -> tuple[int, int]:
    """Go to a leaf, following the row wherever there is a choice."""
    while grove.nodes[at].player >= 0:
        split, right = grove.nodes[at], grove.nodes[at + 1].end
        ours = at + 1 if goes_left(split, grove.categories, both[0][split.feature]) else right
        theirs = at + 1 if goes_left(split, grove.categories, both[1][split.feature]) else right
        if ours != theirs and mix.source[split.player] == OPEN:
            mix.source[split.player] = ROW
            mix.settled[count], mix.waiting[count] = split.player, theirs
            count += 1
        at = theirs if mix.source[split.player] == BACKGROUND else ours
    return at, count


@routine
def _back_up(mix: Mix, count: int) -> tuple[int, int]:
    """Turn the last open choice over to the background row. The node is -1 if none is left."""
    while count and mix.source[mix.settled[count - 1]] == BACKGROUND:
        count -= 1
        mix.source[mix.settled[count]] = OPEN
    if not count:
        return -1, count
    mix.source[mix.settled[count - 1]] = BACKGROUND
    return mix.waiting[count - 1], count


@routine
def _credit(mix: Mix, count: int, value: float, pairs: Ints | None, totals: Floats) -> None:
    ours = 0
    for player in mix.settled[:count]:
        ours += mix.source[player] == ROW
    for index in range(count):
        player = mix.settled[index]
        signed, rest = mix.source[player] * value, ours - (mix.source[player] == ROW)
        totals[player] += signed * mix.weights[rest, count - 1 - rest]
        if pairs is not None:
            for other in mix.settled[:index]:
                others = rest - (mix.source[other] == ROW)
                weight = mix.weights[others, count - 2 - others]
                totals[pairs[player, other]] += signed * mix.source[other] * weight
