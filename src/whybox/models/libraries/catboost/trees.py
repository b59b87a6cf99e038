"""CatBoost, from the bytes of its own format, which are far quicker to read than its JSON."""

from bisect import bisect_left
from dataclasses import replace
from struct import unpack_from
from typing import Any

import numpy as np

from whybox.core.arrays import Ints
from whybox.models.form import refusal
from whybox.models.libraries.catboost.encoder import CatBoostEncoder
from whybox.models.libraries.catboost.flatbuffers import FlatTable
from whybox.models.libraries.catboost.objectives import objective_of
from whybox.models.libraries.catboost.statistics import (
    ABOVE,
    ABOVE_OR_NAN,
    HASH,
    one_hot,
    statistics,
)
from whybox.models.parsed import Nodes, Parsed, check_indices, check_links, places_within, starts
from whybox.models.sources import from_lists

# The fields of the trees' record.
WIDTH, SPLITS, SIZES, _, CATS, FLOATS, ONE_HOTS, STATISTICS, VALUES, WEIGHTS = range(10)
STEPS, LEAVES = 10, 11  # of trees that are not symmetric
FROM_TEXT = 13  # features computed from text or embeddings
NAN_IS_HIGH = 2
# `category` is -1 in a numeric split.
SPLIT = np.dtype([("feature", "i4"), ("border", "f8"), ("missing_left", "?"), ("category", "i4")])


def parse(final: Any) -> Parsed:
    if final.get_text_feature_indices() or final.get_embedding_feature_indices():
        raise refusal("This CatBoost model computes features from text or embeddings")
    scale, bias = final.get_scale_and_bias()
    nodes, encoder = _unpack(final._serialize_model())
    nodes.value[:] *= scale
    base, links = np.broadcast_to(bias, nodes.value.shape[1]), objective_of(final)[0].all_links
    width = encoder.n_inputs
    parts = [*([(j, HASH, 0.0)] for j in range(width)), *(each.parts for each in encoder.lookups)]
    sources = from_lists([[j for j, _, _ in each] for each in parts], width)
    # CatBoost's own values credit a statistic to its categories, not to the splits that it holds.
    credited = from_lists([[j for j, how, _ in each if how == HASH] for each in parts], width)
    parsed = Parsed(nodes, np.zeros_like(nodes.sizes), base, len(parts), encoder, links)
    return replace(parsed, sources=sources, credited=credited)


def check_bytes(content: bytes) -> None:
    if not len(FlatTable(memoryview(content), 8).record(1).array(FROM_TEXT, "<u4")):
        nodes = _unpack(content)[0]
        check_links(nodes.sizes, nodes.left, nodes.right, nodes.feature, len(content))


def _unpack(content: bytes) -> tuple[Nodes, CatBoostEncoder]:
    """After "CBM1" come the size of the model's core, the core, and the tables of statistics."""
    raw = memoryview(content)
    trees = FlatTable(raw, 8).record(1)
    conditions, encoder = _conditions(trees, raw[8 + unpack_from("<I", raw, 4)[0] :])
    sizes: Ints = trees.array(SIZES, "<i4").astype(np.intp)
    if not len(sizes):
        raise refusal("The model has no trees")
    values = trees.array(VALUES, "<f8").reshape(-1, trees.number(WIDTH, "i"))
    if len(steps := trees.array(STEPS, "(2,)<u2")):
        check_indices((sizes, len(steps) + 1), (sizes.sum(), len(steps) + 1))
        rows = trees.array(LEAVES, "<u4") // values.shape[1]
        sizes, children, at, leaf = _stepped(sizes, steps, rows)
    else:
        check_indices((sizes, len(values).bit_length()), ((2**sizes).sum(), len(values) + 1))
        sizes, children, at, leaf = _symmetric(sizes)
    inner = np.flatnonzero(children[0] >= 0)
    splits = conditions.take(np.append(trees.array(SPLITS, "<i4"), -1).take(at))
    weights = trees.array(WEIGHTS, "<f8")
    cover = np.append(weights if len(weights) else np.zeros(len(values)), 0).take(leaf)
    first, second = children[:, inner] + starts(sizes).repeat(sizes)[inner]
    while (cover[inner] < (summed := cover[first] + cover[second])).any():
        cover[inner] = summed
    is_one_hot = splits["category"] >= 0
    left, right = np.where(is_one_hot, children[::-1], children)  # an equal level goes right
    categories = np.array([np.flatnonzero(is_one_hot), splits["category"][is_one_hot]])
    routing = splits["feature"], splits["border"], splits["missing_left"]
    nodes = Nodes(sizes, left, right, *routing, cover, values.take(leaf, axis=0), categories)
    return nodes, encoder


def _conditions(trees: FlatTable, rest: memoryview) -> tuple[np.ndarray, CatBoostEncoder]:
    """Every split that a tree can name: on numbers, on one-hot levels, then on statistics."""
    texts, numbers = trees.records(CATS), trees.records(FLOATS)
    # After `drop_unused_features` the inputs' numbers have gaps.
    inputs = sorted(
        [*(e.number(1, "i", -1) for e in texts), *(e.number(2, "i", -1) for e in numbers)]
    )
    cats = {each.number(0, "i", -1): bisect_left(inputs, each.number(1, "i", -1)) for each in texts}
    rows, floats, n_inputs = [], {}, len(inputs)
    for each in numbers:
        place = bisect_left(inputs, each.number(2, "i", -1))
        is_high = each.number(5, "b") == NAN_IS_HIGH
        floats[each.number(1, "i", -1)] = place, ABOVE_OR_NAN if is_high else ABOVE
        rows += [(place, border, not is_high, -1) for border in each.array(3, "<f4").tolist()]
    lookups = []
    for place, each in enumerate(trees.records(ONE_HOTS), n_inputs):
        hashes = each.array(1, "<i4").tolist()
        rows += [(place, np.nan, False, code) for code in range(len(hashes))]
        lookups.append(one_hot(cats[each.number(0, "i", -1)], hashes))
    counted = trees.records(STATISTICS)
    for place, each in enumerate(counted, n_inputs + len(lookups)):
        rows += [(place, border, True, -1) for border in each.array(1, "<f4").tolist()]
    lookups += statistics([each.record(0) for each in counted], rest, floats, cats)
    rows.append((0, 0.0, False, -1))  # for leaves
    return np.array(rows, SPLIT), CatBoostEncoder(n_inputs, list(cats.values()), lookups)


def _symmetric(depths: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The trees' sizes, and each node's children, split and leaf, or -1.

    Each tree is a heap. A leaf's number has the first split as its lowest bit, so that comes last.
    """
    sizes = 2 ** (depths + 1) - 1
    place = places_within(sizes)
    level = np.frexp(place + 1)[1] - 1
    is_leaf = level == depths.repeat(sizes)
    children = np.where(is_leaf, -1, [2 * place + 1, 2 * place + 2])
    split = np.where(is_leaf, -1, depths.cumsum().repeat(sizes) - 1 - level)
    return sizes, children, split, np.where(is_leaf, is_leaf.cumsum() - 1, -1)


def _stepped(sizes: Ints, steps: Ints, rows: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The same, from each node's steps to its children.

    A step of 0 ends at the node's own value, so each node is followed by a twin that is a leaf.
    """
    children, split, leaf = np.full((2, 2 * len(steps)), -1), *np.full((2, 2 * len(steps)), -1)
    inner, ends = np.flatnonzero(steps.any(axis=1)), np.flatnonzero(~steps.all(axis=1))
    taken = steps[inner].T.astype(np.intp)
    children[:, 2 * inner] = 2 * (places_within(sizes)[inner] + taken) + (taken == 0)
    split[2 * inner] = inner
    leaf[2 * ends + steps[ends].any(axis=1)] = rows[ends]
    return 2 * sizes, children, split, leaf
