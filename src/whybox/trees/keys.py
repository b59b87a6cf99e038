"""Cut trees into twigs, and sort rows by all that a twig can know of them.

A *twig* is a small subtree at the end of a path. A row's *key* has one bit for each slot above the
twig, set if the row misses a condition on that player, then one for each split in the twig, set if
the row goes left. Rows with the same key get the same values from the twig.
"""

from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.grove import Background, Grove
from whybox.trees.layout import Nodes
from whybox.trees.routing import mark_left

TWIG_BITS = 11  # larger twigs mean fewer sums for each row, but more keys to solve
MOST_SLOTS = 62  # a key is an int64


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

    starts: Ints  # (twigs + 1,)
    keys: Ints
    counts: Floats

    @classmethod
    def of(cls, grove: Grove, background: Background) -> "Census":
        rows = len(background.weights)
        most = most_keys(grove.nodes, grove.roots, rows).sum()
        room = cls(np.zeros(most + 1, np.int64), np.empty(most, np.int64), np.zeros(most))
        twigs = _count(grove, background, Keys.of(grove, rows), room)
        used = room.starts[twigs]
        return cls(
            room.starts[: twigs + 1].copy(), room.keys[:used].copy(), room.counts[:used].copy()
        )


@routine
def key_bits(node: Any, at: int) -> int:
    return node.slots + (node.end - at) // 2


@routine
def is_small(node: Any, at: int) -> bool:
    """Whether the node is a twig, or inside one."""
    return node.end - at <= 3 or key_bits(node, at) <= TWIG_BITS


def most_keys(nodes: Nodes, roots: Ints, rows: int) -> Ints:
    """For each tree, a bound on the distinct keys that so many rows can have in its twigs."""
    most = np.empty(len(roots), np.int64)
    _bound_keys(nodes, roots, rows, most)
    return most


@kernel
def _bound_keys(nodes: Nodes, roots: Ints, rows: int, most: Ints) -> None:
    for tree in range(len(roots)):
        at, most[tree] = roots[tree], 0
        while at < nodes[roots[tree]].end:
            while not is_small(nodes[at], at):
                at += 1
            most[tree] += min(rows, 1 << min(key_bits(nodes[at], at), 32))
            at = nodes[at].end


@routine
def next_twig(grove: Grove, at: int, columns: Floats, stack: Ints) -> int:
    """Go left from a root or a right child to a twig, and leave its keys at `stack[lefts]`."""
    nodes, rows = grove.nodes, columns.shape[1]
    if nodes[at].level == 0:
        for row in range(rows):
            stack[0, row] = 0
    while not is_small(nodes[at], at):
        split = nodes[at]
        right, left, bit = stack[split.lefts], stack[split.lefts + 1], 1 << split.slot
        for row in range(rows):
            left[row] = 0
        mark_left(split, grove.categories, columns[split.feature], left, bit)
        for row in range(rows):
            left[row], right[row] = right[row] | left[row] ^ bit, right[row] | left[row]
        at += 1
    twig = nodes[at]
    for inner in range(at, twig.end):
        split = nodes[inner]
        if split.player >= 0:
            bit = 1 << (twig.slots + split.rank - twig.rank)
            mark_left(split, grove.categories, columns[split.feature], stack[twig.lefts], bit)
    return at


@routine
def find_distinct(twig: Any, at: int, keys: Keys) -> int:
    """Fill in `ids` and `distinct` for a twig, and return the count of distinct keys."""
    of_row, bits = keys.stack[twig.lefts], key_bits(twig, at)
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
def _count(grove: Grove, background: Background, keys: Keys, census: Census) -> int:
    twigs = 0
    for root in grove.roots:
        at = np.int64(root)
        while at < grove.nodes[root].end:
            at = next_twig(grove, at, background.columns, keys.stack)
            start, count = census.starts[twigs], find_distinct(grove.nodes[at], at, keys)
            counts = census.counts[start:]
            for row in range(len(keys.ids)):
                counts[keys.ids[row]] += background.weights[row]
            kept = 0
            for place in range(count):
                rows, counts[place] = counts[place], 0
                census.keys[start + kept], counts[kept] = keys.distinct[place], rows
                kept += rows > 0
            twigs += 1
            census.starts[twigs] = start + kept
            at = grove.nodes[at].end
    return twigs
