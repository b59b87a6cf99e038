"""The path-dependent game of trees that have one split for each level, as CatBoost's do.

A row's turns on the way to its leaf are then its outcomes at all splits, so they settle its values.
The walk finds those once for each pattern of turns.
"""

from threading import Event

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import add_two, kernel
from whybox.trees.grove import Grove, Sums
from whybox.trees.routing import mark_left
from whybox.trees.vectors import aligned
from whybox.trees.walk import Walk, padded

MOST_DEPTH = 8  # the table costs as much as 2**depth rows
BLOCK = 1024  # rows


class Symmetric:
    def __init__(self, walk: Walk, slots: Ints) -> None:
        self.walk, self.slots = walk, slots
        self.tables: dict[int, Floats] = {}  # for each output: (all trees' slots, patterns)

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        if pairs is not None:
            return self.walk.add(sums, pairs, stop)
        if sums.output not in self.tables:
            self.tables[sums.output] = self._table(sums, stop)
        return _hand_out(self.walk.grove, self.tables[sums.output], sums, np.empty(BLOCK, np.uint8))

    def _table(self, sums: Sums, stop: Event | None) -> Floats:
        """Walk copies of the trees, in which each level has a feature and each slot a player."""
        grove, nodes = self.walk.grove, self.walk.grove.nodes.copy()
        owner = np.zeros(len(nodes), np.int32)
        owner[grove.roots] = np.diff(self.slots.cumsum() - self.slots, prepend=0)
        nodes["player"] = np.where(nodes["player"] < 0, -1, owner.cumsum() + nodes["slot"])
        nodes["feature"], nodes["threshold"], nodes["end_category"] = nodes["level"], 0.5, 0
        count = padded(max(2**grove.depth, 32))
        goes_right = 1.0 - (np.arange(count) >> np.arange(grove.depth)[:, None] & 1)
        made = sums._replace(columns=goes_right, totals=aligned((self.slots.sum(), count)))
        Walk(grove._replace(nodes=nodes), self.slots).add(made, None, stop)
        return made.totals


@kernel
def _hand_out(grove: Grove, table: Floats, sums: Sums, patterns: Ints) -> None:
    nodes = grove.nodes
    for start in range(0, sums.totals.shape[1], BLOCK):
        line, stop = 0, min(start + BLOCK, sums.totals.shape[1])
        for root in grove.roots:
            leaf = np.int64(root)
            for row in range(stop - start):
                patterns[row] = 0
            while nodes[leaf].player >= 0:
                split = nodes[leaf]
                column = sums.columns[split.feature, start:stop]
                mark_left(split, grove.categories, column, patterns, 1 << split.level)
                leaf += 1
            for at in range(root, leaf):
                if nodes[at].slot == nodes[at].slots:  # its player is new on the path
                    values, total = table[line], sums.totals[nodes[at].player, start:stop]
                    for pair in range(len(total) // 2):
                        add_two(
                            total,
                            2 * pair,
                            values[patterns[2 * pair]],
                            values[patterns[2 * pair + 1]],
                        )
                    line += 1
