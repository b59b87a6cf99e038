"""The interventional game of one leaf of value 1, solved for each pattern of slots that rows miss.

The solver fills `terms`, (terms, patterns): first the value of each of the leaf's d slots, then,
if pairs are wanted, the interaction of slots j < i at d + i (i − 1) / 2 + j.
"""

from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import routine
from whybox.trees.weights import EXACT_SLOTS, scaled_weights


class Others(NamedTuple):
    """Work space."""

    weights: Floats
    missed: Ints  # (background rows,): the background's patterns at this leaf
    agreeing: Ints  # (background rows,)
    tables: Floats  # (5, subsets): g, its weights by size, and three sums over subsets

    @classmethod
    def of(cls, slots: int, background: int) -> "Others":
        missed, agreeing = np.empty((2, background), np.int64)
        tables = np.empty((5, (1 << min(slots, EXACT_SLOTS)) + 24))  # rows apart in the cache
        return cls(scaled_weights(slots), missed, agreeing, tables)


@routine
def solve_by_counts(
    slots: int, missed: Ints, counts: Floats, work: Others, pairs: Any, terms: Floats
) -> None:
    """The sum over the background of each row's game, times `weights.SCALE`.

    The two ways give the same bits, so a batch can take whichever is quicker for it.
    """
    if slots <= EXACT_SLOTS and (slots + 4) << slots < 4 * len(missed) * (len(counts) + 8):
        _by_tables(slots, missed, counts, work, pairs, terms)
    else:
        _by_matching(slots, missed, counts, work, pairs, terms)


@routine
def _by_matching(
    slots: int, missed: Ints, counts: Floats, work: Others, pairs: Any, terms: Floats
) -> None:
    """Try each pattern with each of the background's.

    A mix of two rows reaches the leaf if no slot is missed by both. It must then have the b slots
    that the background row misses, and lack the a that the explained row misses.
    """
    weights = work.weights
    for index in range(len(missed)):
        lacks, found = missed[index], 0
        for other in range(len(counts)):
            work.agreeing[np.uint32(found)] = other
            found += lacks & work.missed[other] == 0
        a, loss = count_bits(lacks), 0.0
        for other in work.agreeing[:found]:
            needs = work.missed[other]
            b = count_bits(needs)
            loss += counts[other] * weights[b, a - 1]
            _add_to_bits(terms, 0, needs, index, counts[other] * weights[b - 1, a])
            if pairs is not None:
                _add_pairs(terms[slots:], index, (lacks, needs), counts[other], weights)
        if found:
            _add_to_bits(terms, 0, lacks, index, -loss)


@routine
def _add_pairs(
    terms: Floats, index: int, sets: tuple[int, int], count: float, weights: Floats
) -> None:
    lacks, needs = sets
    a, b = count_bits(lacks), count_bits(needs)
    mixed, rest = -count * weights[b - 1, a - 1], lacks | needs
    while rest:
        slot = lowest_bit(rest)
        first, lower, is_needed = slot * (slot - 1) // 2, (1 << slot) - 1, needs >> slot & 1
        with_needed = count * weights[b - 2, a] if is_needed else mixed
        with_lacked = mixed if is_needed else count * weights[b, a - 2]
        _add_to_bits(terms, first, needs & lower, index, with_needed)
        _add_to_bits(terms, first, lacks & lower, index, with_lacked)
        rest &= rest - 1


@routine
def _add_to_bits(terms: Floats, first: int, bits: int, index: int, amount: float) -> None:
    while bits:
        terms[np.uint32(first + lowest_bit(bits)), np.uint32(index)] += amount
        bits &= bits - 1


@routine
def _by_tables(
    slots: int, missed: Ints, counts: Floats, work: Others, pairs: Any, terms: Floats
) -> None:
    """Solve every pattern at once, in d 2ᵈ steps whatever the size of the background.

    With x the slots that a row meets, coalition S ⊆ x is worth g(S), the count of background rows
    that miss nothing outside S; any other is worth 0. Shapley's sums then split into sums over
    subsets of g times a weight for its size: φ_i = U(x) − V(x − i), and the pair i, j has
    A(x) − B(x − i) − B(x − j) + C(x − i − j).
    """
    size, tables = 1 << slots, work.tables
    worth, full = tables[0], size - 1
    for subset in range(size):
        worth[subset] = 0.0
    for other in range(len(counts)):
        worth[work.missed[other]] += counts[other]
    _sum_subsets(worth, slots)

    _weigh(slots, 1, work)
    for slot in range(slots):
        term, keep = terms[slot], full ^ 1 << slot
        for index in range(len(missed)):
            met = ~missed[index]
            term[index] = tables[2, np.uint32(met & full)] - tables[3, np.uint32(met & keep)]
    if pairs is not None:
        _weigh(slots, 2, work)
        pair = slots
        for slot in range(slots):
            for other in range(slot):
                term, one, two = terms[pair], full ^ 1 << slot, full ^ 1 << other
                for index in range(len(missed)):
                    met = ~missed[index]
                    term[index] = (
                        tables[2, np.uint32(met & full)]
                        - tables[3, np.uint32(met & one)]
                        - tables[3, np.uint32(met & two)]
                        + tables[4, np.uint32(met & one & two)]
                    )
                pair += 1


@routine
def _weigh(slots: int, order: int, work: Others) -> None:
    """From g in table 0, make U and V (order 1) or A, B and C (order 2) in tables 2 and up."""
    worth, by_size = work.tables[0], work.tables[1]
    for removed in range(order + 1):
        for size in range(slots + 1):
            by_size[size] = 0.0
            for outside in range(removed + 1):
                ways = 1 if outside == 0 or outside == removed else 2
                by_size[size] += ways * work.weights[size - order + outside, slots - size - outside]
        table = work.tables[2 + removed]
        for subset in range(1 << slots):
            table[subset] = worth[subset] * by_size[np.uint32(count_bits(subset))]
        _sum_subsets(table, slots)


@routine
def _sum_subsets(table: Floats, slots: int) -> None:
    """Replace each entry by the sum over its subsets, one slot at a time."""
    for slot in range(slots):
        step = 1 << slot
        if step < 16:  # runs too short to vectorise
            for index in range(1 << slots >> 1):
                without = index + (index & -step)
                table[np.uint32(without + step)] += table[np.uint32(without)]
        else:
            for start in range(0, 1 << slots, 2 * step):
                lower, upper = table[start:], table[start + step :]
                for index in range(step):
                    upper[index] += lower[index]


@routine
def lowest_bit(bits: int) -> int:
    return count_bits(~bits & (bits - 1))


@routine
def count_bits(bits: int) -> int:
    """LLVM turns this loop into one instruction."""
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
