"""The columns that CatBoost derives from categories: one-hot codes, and statistics of the target.

Each is a lookup. Its key mixes the hashes of some categories with the outcomes of some splits.
"""

from collections.abc import Mapping
from struct import unpack_from
from typing import Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.models.libraries.catboost.flatbuffers import FlatTable

HASH, ABOVE, ABOVE_OR_NAN, EQUAL = range(4)  # how a cell enters a key
MIXER, EMPTY = 0x4906BA494954CB65, 2**64 - 1
BORDERS, BUCKETS, COUNTER = 0, 1, 4  # kinds of statistic. From COUNTER on, all are frequencies
ON_NUMBER, ON_LEVEL = np.dtype("<i4,<f4"), np.dtype("<i4,<i4")  # splits within a key
SLOT = np.dtype([("key", "<u8"), ("row", "<u4")])

Part = tuple[int, int, float]  # an input, how it enters, and what it is compared with


class Lookup(NamedTuple):
    parts: tuple[Part, ...]
    keys: Ints  # uint64. A search runs on from slot `key & mask` to the key, or to EMPTY
    mask: int
    values: Floats  # of each slot


def one_hot(place: int, hashes: list[int]) -> Lookup:
    """A level's position among `hashes`, or one past the last."""
    keys = np.array([*(MIXER**2 * each % 2**64 for each in hashes), EMPTY], np.uint64)
    return Lookup(((place, HASH, 0),), keys, 0, np.arange(len(keys), dtype=np.float32))


def statistics(
    wanted: list[FlatTable], rest: memoryview, floats: Mapping[int, Any], cats: Mapping[int, int]
) -> list[Lookup]:
    """`rest` follows the model's core: a count of tables, then each one's size and bytes.

    `floats` gives each numeric feature's input and way of entering, and `cats` each other's input.
    """

    def identity(base: FlatTable) -> tuple[tuple[Part, ...], int, int]:
        mix = base.record(0)
        parts = [(cats[j], HASH, 0) for j in mix.array(0, "<i4").tolist()]
        parts += [(*floats[j], border) for j, border in mix.array(1, ON_NUMBER).tolist()]
        parts += [(cats[j], EQUAL, level) for j, level in mix.array(2, ON_LEVEL).tolist()]
        return tuple(parts), base.number(1, "b"), base.number(2, "i")

    tables, at = {}, 4
    for _ in range(unpack_from("<I", rest)[0] if wanted else 0):
        table = FlatTable(rest, at + 4)
        key = identity(table.record(0))
        tables[key] = _counts(table, key[1])
        at += 4 + unpack_from("<I", rest, at)[0]

    found = []
    for each in wanted:
        parts, kind, _ = key = identity(each.record(0))
        keys, counts, totals = tables[key]
        border = each.number(1, "i")
        good = counts[:, border + 1 :].sum(axis=1) if kind == BORDERS else counts[:, border]
        prior, weight, shift, scale = (each.number(2 + k, "f", k % 2) for k in range(4))
        shares = (good.astype(np.float32) + prior) / (totals + weight)
        found.append(Lookup(parts, keys, len(keys) - 1, (shares + shift) * scale))
    return found


def _counts(table: FlatTable, kind: int) -> tuple[Ints, Any, Any]:
    """Each slot's key, its counts by class or its sum, and their total. An empty slot has none."""
    slots = table.array(1, "u1").view(SLOT)
    keys, width = slots["key"].copy(), 1 if kind >= COUNTER else table.number(4, "i")
    if len(keys) & len(keys) - 1 or not (is_empty := keys == EMPTY).any():
        raise ValueError("A table of statistics has no end")
    rows = (
        table.array(2, "u1")
        .view("<i4")
        .reshape(-1, width if kind <= BUCKETS or kind >= COUNTER else 2)
    )
    counts = rows.take(slots["row"] * ~is_empty, axis=0) * ~is_empty[:, None]
    totals = np.float32(table.number(3, "i") if kind >= COUNTER else counts.sum(axis=1))
    if BUCKETS < kind < COUNTER:  # means, each a sum and a count
        return keys, counts[:, :1].view(np.float32), counts[:, 1].astype(np.float32)
    return keys, counts, totals
