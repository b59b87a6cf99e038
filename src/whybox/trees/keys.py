"""Cut trees into twigs, and sort rows by all that a twig can know of them.

A *twig* is a small subtree at the end of a path. A row's *key* has one bit for each slot above the
twig, set if the row misses a condition on that player, then one for each split in the twig, set if
the row goes left. Rows with the same key get the same values from the twig.
"""

from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import BackgroundPart, Grove
from whybox.trees.layout import Nodes
from whybox.trees.routing import mark_left

TWIG_BITS = 11  # larger twigs mean fewer sums for each row, but more keys to solve
MOST_SLOTS = 62  # a key is an int64
STEP = 2**24  # rows × twigs in one call: Ctrl-C waits for it


class Keys(NamedTuple):
    stack: Ints  # (depth + 1, rows): the rows' keys so far, by the count of left turns taken
    ids: Ints  # (rows,): each row's place among the distinct keys
    distinct: Ints  # (rows,)
    buckets: Ints  # a hash table of places, -1 where empty
    filled: Ints  # (rows,): the bucket of each distinct key

    @classmethod
    def of(cls, grove: Grove, rows: int) -> "Keys":
        stack = np.empty((grove.depth + 1, rows), np.int64)
        ids, filled = np.empty((2, rows), np.uint32)
        buckets = np.full(4 << (rows - 1).bit_length(), -1, np.int32)
        return cls(stack, ids, np.empty(rows, np.int64), buckets, filled)


class Census(NamedTuple):
    """The background's distinct keys in each twig of a grove, and the weight of each."""

    twigs: Ints
    starts: Ints  # (twigs + 1,)
    keys: Ints
    counts: Floats

    @classmethod
    def of(cls, grove: Grove, twigs: Ints, background: BackgroundPart) -> "Census":
        rows = len(background.weights)
        most, starts = most_keys(grove.nodes, twigs, rows).sum(), np.zeros(len(twigs) + 1, np.int64)
        room, keys = (
            cls(twigs, starts, np.empty(most, np.int64), np.zeros(most)),
            Keys.of(grove, rows),
        )
        for first in range(0, len(twigs), step := 1 + STEP // rows):
            _count(grove, background, keys, room, first, min(first + step, len(twigs)))
        return cls(twigs, starts, room.keys[: starts[-1]].copy(), room.counts[: starts[-1]].copy())


def find_twigs(nodes: Nodes) -> Ints:
    """The largest subtrees that have one split, or few enough bits in their keys."""
    at = np.arange(len(nodes))
    is_small = (nodes["end"] - at <= 3) | (_key_bits(nodes, at) <= TWIG_BITS)
    return np.flatnonzero(is_small & ((nodes["level"] == 0) | ~is_small[nodes["parent"]]))


def most_keys(nodes: Nodes, twigs: Ints, rows: int) -> Ints:
    """For each twig, a bound on the distinct keys of so many rows."""
    return (1 << _key_bits(nodes, twigs).clip(max=32)).clip(max=rows)


def _key_bits(nodes: Nodes, at: Ints) -> Ints:
    return nodes["slots"][at] + (nodes["end"][at] - at) // 2


@routine
def find_keys(grove: Grove, twig: int, columns: Floats, stack: Ints) -> None:
    """Leave a twig's keys at `stack[lefts]`. Each twig of a tree must come in its turn."""
    nodes, rows, first = grove.nodes, columns.shape[1], twig
    while nodes[first].parent == first - 1:
        first -= 1
    if nodes[first].level == 0:
        for row in range(rows):
            stack[0, row] = 0
    for at in range(first, twig):
        split = nodes[at]
        right, left, bit = stack[split.lefts], stack[split.lefts + 1], 1 << split.slot
        for row in range(rows):
            left[row] = 0
        mark_left(split, grove.categories, columns[split.feature], left, bit)
        for row in range(rows):
            left[row], right[row] = right[row] | left[row] ^ bit, right[row] | left[row]
    top = nodes[twig]
    for inner in range(twig, top.end):
        split = nodes[inner]
        if split.player >= 0:
            bit = 1 << (top.slots + split.rank - top.rank)
            mark_left(split, grove.categories, columns[split.feature], stack[top.lefts], bit)


@routine
def find_distinct(twig: Any, at: int, keys: Keys) -> int:
    """Fill in `ids` and `distinct` for a twig, and return the count of distinct keys."""
    of_row, bits = keys.stack[twig.lefts], twig.slots + (twig.end - at) // 2
    if len(of_row) >> bits >= 8:  # cheaper to take every key than to see which occur
        for key in range(1 << bits):
            keys.distinct[key] = key
        for row in range(len(of_row)):
            keys.ids[row] = of_row[row]
        return 1 << bits

    count, last = 0, len(keys.buckets) - 1
    for row in range(len(of_row)):
        key = of_row[row]
        # Keys that fit in the table are their own hash, and so never collide.
        bucket = np.uint32((key + ((key & ~last) * 0x2545F4914F6CDD1D >> 38)) & last)
        while keys.buckets[bucket] >= 0 and keys.distinct[np.uint32(keys.buckets[bucket])] != key:
            bucket = np.uint32((bucket + 1) & last)
        if keys.buckets[bucket] < 0:
            keys.buckets[bucket], keys.distinct[count], keys.filled[count] = count, key, bucket
            count += 1
        keys.ids[row] = keys.buckets[bucket]
    for place in range(count):
        keys.buckets[keys.filled[place]] = -1
    return count


@routine
def find_missed(nodes: Nodes, twig: int, leaf: int, keys: Ints, missed: Ints) -> None:
    """For each key, one bit for each slot on the way to a leaf: set if the rows miss it."""
    above = nodes[twig].slots
    for index in range(len(keys)):
        missed[index] = keys[index] & ((1 << above) - 1)
    at = leaf
    while at != twig:
        split = nodes[nodes[at].parent]
        turn, is_left = 1 << (above + split.rank - nodes[twig].rank), at == nodes[at].parent + 1
        wanted, bit = turn if is_left else 0, 1 << split.slot
        for index in range(len(keys)):
            missed[index] |= 0 if keys[index] & turn == wanted else bit
        at = nodes[at].parent


@kernel
def _count(
    grove: Grove, background: BackgroundPart, keys: Keys, census: Census, first: int, last: int
) -> None:
    for index in range(first, last):
        twig = census.twigs[index]
        find_keys(grove, twig, background.columns, keys.stack)
        start, count = census.starts[index], find_distinct(grove.nodes[twig], twig, keys)
        counts = census.counts[start:]
        for row in range(len(keys.ids)):
            counts[keys.ids[row]] += background.weights[row]
        kept = 0
        for place in range(count):
            rows, counts[place] = counts[place], 0
            census.keys[start + kept], counts[kept] = keys.distinct[place], rows
            kept += rows > 0
        census.starts[index + 1] = start + kept
