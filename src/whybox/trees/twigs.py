"""Either game, solved once for each distinct key in each twig and then handed out to the rows."""

from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import add_two, kernel, routine
from whybox.trees.grove import Background, Grove, Sums
from whybox.trees.keys import TWIG_BITS, Census, Keys, find_distinct, find_missed, next_twig
from whybox.trees.layout import Nodes
from whybox.trees.leaves import Covers, Others, solve_by_counts, solve_by_covers
from whybox.trees.weights import SCALE


class Table(NamedTuple):
    """What one twig adds to each term for each key, and the work space of its present leaf."""

    values: Floats  # (the twig's terms, keys)
    terms: Ints  # (the twig's terms,): their places in the totals
    leaf_values: Floats  # (the leaf's terms, keys)
    leaf_terms: Ints  # (the leaf's terms,): their places in the totals
    places: Ints  # (all terms,): their places in `values`, or -1
    reach: Floats  # (slots,)
    missed: Ints  # (keys,)

    @classmethod
    def of(cls, grove: Grove, sums: Sums, has_pairs: bool) -> "Table":
        players = max(grove.slots, TWIG_BITS)
        size = players * (players + 1) // 2 if has_pairs else players
        n_terms, rows = sums.totals.shape
        values, leaf_values = np.empty((2, size, min(rows, 2 << players) + 8))
        terms, leaf_terms = np.empty((2, size), np.int64)
        places, missed = np.full(n_terms, -1), np.empty(rows, np.int64)
        return cls(values, terms, leaf_values, leaf_terms, places, np.empty(players), missed)


@dataclass(frozen=True, eq=False)
class CoverTwigs:
    """The path-dependent game of shallow trees."""

    grove: Grove

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        grove, rows = self.grove, sums.totals.shape[1]
        work = Keys.of(grove, rows), Table.of(grove, sums, pairs is not None)
        _add_twigs(grove, sums, pairs, work, Covers.of(grove.slots, rows), None)


@dataclass(frozen=True, eq=False)
class BackgroundTwigs:
    """The interventional game."""

    grove: Grove
    background: Background
    kept: Census | None  # if None, it is too large to keep, and is taken again for each block

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        grove, rows = self.grove, sums.totals.shape[1]
        census = self.kept or Census.of(grove, self.background)
        work = Keys.of(grove, rows), Table.of(grove, sums, pairs is not None)
        others = Others.of(grove.slots, len(self.background.weights))
        _add_twigs(grove, sums, pairs, work, None, (census, others, self.background.whole))


@kernel
def _add_twigs(
    grove: Grove,
    sums: Sums,
    pairs: Ints | None,
    work: tuple[Keys, Table],
    covers: Covers | None,
    background: tuple[Census, Others, float] | None,
) -> None:
    nodes, (keys, table), twigs = grove.nodes, work, 0
    for root in grove.roots:
        twig = np.int64(root)
        while twig < nodes[root].end:
            twig = next_twig(grove, twig, sums.columns, keys.stack)
            count, used = find_distinct(nodes[twig], twig, keys), np.int64(0)
            for leaf in range(twig, nodes[twig].end):
                value, slots = sums.leaf_values[leaf], nodes[leaf].slots
                if nodes[leaf].player >= 0 or value == 0:
                    continue
                missed = table.missed[:count]
                find_missed(nodes, twig, leaf, keys.distinct[:count], missed)
                size = _start_leaf(nodes, leaf, pairs, table, count)
                if covers is not None:
                    solve_by_covers(table.reach[:slots], missed, covers, pairs, table.leaf_values)
                if background is not None:
                    census, others, whole = background
                    start, stop = census.starts[twigs], census.starts[twigs + 1]
                    find_missed(nodes, twig, leaf, census.keys[start:stop], others.missed)
                    counts = census.counts[start:stop]
                    solve_by_counts(slots, missed, counts, others, pairs, table.leaf_values)
                    value /= SCALE * whole
                used = _finish_leaf(table, size, value, count, used)
            _hand_out(table, used, keys.ids, sums.totals)
            twig = nodes[twig].end
            twigs += 1


@routine
def _start_leaf(nodes: Nodes, leaf: int, pairs: Ints | None, table: Table, count: int) -> int:
    """Find the leaf's terms and each slot's reach, and clear its values. Returns their number."""
    edge, seen = nodes[leaf], 0
    size = slots = edge.slots
    while edge.level > 0:
        split = nodes[edge.parent]
        if not seen >> split.slot & 1:
            seen |= 1 << split.slot
            table.leaf_terms[split.slot], table.reach[split.slot] = split.player, edge.reach
        edge = split
    if pairs is not None:
        for slot in range(slots):
            for other in range(slot):
                table.leaf_terms[size] = pairs[table.leaf_terms[slot], table.leaf_terms[other]]
                size += 1
    for term in range(size):
        for key in range(count):
            table.leaf_values[term, key] = 0.0
    return size


@routine
def _finish_leaf(table: Table, size: int, value: float, count: int, used: int) -> int:
    """Add the leaf to the twig, which has `used` terms. Returns how many it then has."""
    for index in range(size):
        term, solved = table.leaf_terms[index], table.leaf_values[index]
        if table.places[term] < 0:
            table.places[term], table.terms[used] = used, term
            for key in range(count):
                table.values[used, key] = 0.0
            used += 1
        values = table.values[table.places[term]]
        for key in range(count):
            values[key] += value * solved[key]
    return used


@routine
def _hand_out(table: Table, used: int, ids: Ints, totals: Floats) -> None:
    """Add each row's entries to its totals: most of the time of a large job.

    Memory accesses are what limit it, so it takes two terms and two rows at once.
    """
    paired_terms, paired_rows = used & ~1, len(ids) & ~1
    for place in range(0, paired_terms, 2):
        values, total = table.values[place], totals[table.terms[place]]
        next_values, next_total = table.values[place + 1], totals[table.terms[place + 1]]
        for pair in range(paired_rows // 2):
            first, second = ids[2 * pair], ids[2 * pair + 1]
            add_two(total, 2 * pair, values[first], values[second])
            add_two(next_total, 2 * pair, next_values[first], next_values[second])
    for place in range(used):
        start = paired_rows if place < paired_terms else 0
        values, total, rest = table.values[place], totals[table.terms[place], start:], ids[start:]
        for row in range(len(rest)):
            total[row] += values[rest[row]]
        table.places[table.terms[place]] = -1
