"""The interventional game, solved once for each distinct key in each twig, then handed out."""

from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.threads import check_stop
from whybox.trees.compiled import add_two, kernel, routine
from whybox.trees.grove import BackgroundPart, Grove, Sums
from whybox.trees.keys import TWIG_BITS, Census, Keys, find_distinct, find_keys, find_missed
from whybox.trees.layout import Nodes
from whybox.trees.leaves import Others, solve_by_counts
from whybox.trees.patterns import Patterns
from whybox.trees.weights import SCALE

FEW_ROWS = 32  # they share too few keys, and so are taken one at a time
STEP = 2**27  # sums in one call: Ctrl-C waits for them


class Answers(NamedTuple):
    """What one twig adds to each term for each key, and the work space of its present leaf."""

    values: Floats  # (the twig's terms, keys)
    terms: Ints  # (the twig's terms,): their places in the totals
    leaf_values: Floats  # (the leaf's terms, keys)
    leaf_terms: Ints  # (the leaf's terms,): their places in the totals
    places: Ints  # (all terms,): their places in `values`, or -1
    missed: Ints  # (keys,)

    @classmethod
    def of(cls, grove: Grove, sums: Sums, has_pairs: bool) -> "Answers":
        players = max(grove.slots, TWIG_BITS)
        size = players * (players + 1) // 2 if has_pairs else players
        n_terms, rows = sums.totals.shape
        values, leaf_values = np.empty((2, size, min(rows, 2 << players) + 8))
        terms, leaf_terms = np.empty((2, size), np.int64)
        places, missed = np.full(n_terms, -1), np.empty(rows, np.int64)
        return cls(values, terms, leaf_values, leaf_terms, places, missed)


@dataclass(frozen=True, eq=False)
class Twigs:
    grove: Grove
    twigs: Ints
    background: BackgroundPart
    kept: Census | None  # if None, it is too large to keep, and is taken again for each block
    room: int  # for the patterns that serve few rows

    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        grove, rows, whole = self.grove, sums.totals.shape[1], self.background.whole
        if rows <= FEW_ROWS and pairs is None and self._patterns:
            self._patterns.add(grove, sums, SCALE * whole)
            return
        census, done = self.kept or Census.of(grove, self.twigs, self.background), 0
        others = Others.of(grove.slots, len(self.background.weights))
        work = Keys.of(grove, rows), Answers.of(grove, sums, pairs is not None), others
        while done < len(self.twigs):
            check_stop(stop)
            done = _add_twigs(grove, sums, pairs, census, SCALE * whole, work, done, STEP)

    @cached_property
    def _patterns(self) -> Patterns | None:
        return Patterns.of(self.grove, self.kept, self.room) if self.kept else None


@kernel
def _add_twigs(
    grove: Grove,
    sums: Sums,
    pairs: Ints | None,
    census: Census,
    divisor: float,
    work: tuple[Keys, Answers, Others],
    done: int,
    budget: int,
) -> int:
    """Go on after `done` twigs, for about `budget` sums. Returns how many are then done."""
    nodes, (keys, table, others), spent = grove.nodes, work, 0
    while done < len(census.twigs) and spent < budget:
        twig, start, stop = census.twigs[done], census.starts[done], census.starts[done + 1]
        find_keys(grove, twig, sums.columns, keys.stack)
        count, used = find_distinct(nodes[twig], twig, keys), np.int64(0)
        for leaf in range(twig, nodes[twig].end):
            value, missed = sums.leaf_values[leaf], table.missed[:count]
            if value == 0:  # as at every split
                continue
            find_missed(nodes, twig, leaf, keys.distinct[:count], missed)
            find_missed(nodes, twig, leaf, census.keys[start:stop], others.missed)
            size, counts = _start_leaf(nodes, leaf, pairs, table, count), census.counts[start:stop]
            solve_by_counts(nodes[leaf].slots, missed, counts, others, pairs, table.leaf_values)
            used = _finish_leaf(table, size, value / divisor, count, used)
            spent += count * (size + len(counts))
        _hand_out(table, used, keys.ids, sums.totals)
        done, spent = done + 1, spent + len(keys.ids) * (int(used) + 1)
    return done


@routine
def _start_leaf(nodes: Nodes, leaf: int, pairs: Ints | None, table: Answers, count: int) -> int:
    """Find the leaf's terms, and clear its values. Returns their number."""
    edge = nodes[leaf]
    size = slots = edge.slots
    while edge.level > 0:
        edge = nodes[edge.parent]
        table.leaf_terms[edge.slot] = edge.player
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
def _finish_leaf(table: Answers, size: int, value: float, count: int, used: int) -> int:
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
def _hand_out(table: Answers, used: int, ids: Ints, totals: Floats) -> None:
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
