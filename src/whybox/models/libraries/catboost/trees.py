"""CatBoost, from its JSON export."""

import json
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.models.encoding import as_table, numbers
from whybox.models.form import refusal
from whybox.models.libraries.catboost.objectives import objective_of
from whybox.models.parsed import (
    Nodes,
    Parsed,
    places_within,
    starts,
)

Json = dict[str, Any]
# `category` is -1 in a numeric split.
SPLIT = np.dtype([("feature", "i4"), ("border", "f8"), ("missing_left", "?"), ("category", "i4")])


@dataclass(frozen=True, eq=False)
class CatBoostEncoder:
    hashes: dict[int, list[int]]  # for each one-hot column, the hashes of the levels split on

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        table = as_table(inputs)
        if self.hashes and hasattr(table, "toarray"):
            table = table.toarray()
        coders = {column: partial(_level_codes, known) for column, known in self.hashes.items()}
        return numbers(table, columns, np.float32, coders)


def parse(final: Any) -> Parsed:
    if final.get_text_feature_indices() or final.get_embedding_feature_indices():
        raise refusal("This CatBoost model computes features from text or embeddings")
    dump = _export(final)
    info = dump["features_info"]
    if info.get("ctrs"):
        raise refusal("This CatBoost model splits on target statistics of its categories")
    hashes = {
        column["flat_feature_index"]: [value % 2**32 for value in column.get("values", [])]
        for column in info.get("categorical_features", [])
    }
    scale, bias = dump["scale_and_bias"]
    splits = _splits(info)
    if "oblivious_trees" in dump:
        nodes = _symmetric_nodes(dump["oblivious_trees"], splits, scale)
    else:
        nodes = _nested_nodes(dump["trees"], splits, scale)
    base = np.broadcast_to(bias or 0.0, nodes.value.shape[1])
    encoder = CatBoostEncoder(hashes)
    links = objective_of(final)[0].all_links
    n_features = len(final.feature_names_)
    return Parsed(nodes, np.zeros_like(nodes.sizes), base, n_features, encoder, links)


def _export(model: Any, pool: Any = None) -> Json:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _level_codes(known: list[int], values: pd.Series) -> Ints:
    """Each value's position among the `known` hashes, or -1."""
    from catboost import Pool

    if not known:
        return np.zeros(len(values), int)
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    names = [_as_text(level) for level in levels]
    pool = Pool([[name] for name in names], cat_features=[0], thread_count=1)
    listed = _export(_hasher(), pool)["features_info"]["cat_features_hash"]
    hash_of = {entry["value"]: entry["hash"] % 2**32 for entry in listed}
    return pd.Index(known).get_indexer([hash_of[name] for name in names])[codes]


def _as_text(level: Any) -> str:
    if isinstance(level, bytes):
        return level.decode()
    return level if isinstance(level, str) else str(int(level))


@cache
def _hasher() -> Any:
    """CatBoost tells its hashes only in the export of a model with a pool. This is the smallest."""
    from catboost import CatBoost

    options = {"iterations": 1, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return CatBoost(options).fit([["a"], ["b"]], [0, 1], cat_features=[0])


def _splits(info: Json) -> np.ndarray:
    """Every condition in the order of `split_index`: all borders, then all one-hot levels."""
    rows = [
        (column["flat_feature_index"], border, column["nan_value_treatment"] != "AsTrue", -1)
        for column in info.get("float_features", [])
        for border in column.get("borders") or []
    ]
    rows += [
        (column["flat_feature_index"], np.nan, False, code)
        for column in info.get("categorical_features", [])
        for code in range(len(column.get("values", [])))
    ]
    splits = np.array([*rows, (0, 0.0, False, -1)], SPLIT)  # leaves take the last
    splits["border"] = splits["border"].astype(np.float32)  # the export rounds their digits
    return splits


def _symmetric_nodes(trees: list[Json], splits: np.ndarray, scale: float) -> Nodes:
    """Each tree as a heap. A leaf's number has its first split as its lowest bit."""
    by_level = [[split["split_index"] for split in tree["splits"] or []][::-1] for tree in trees]
    depths = np.array([len(levels) for levels in by_level])
    weights = np.concatenate([tree["leaf_weights"] for tree in trees])
    if depths.max() > 30 or (2**depths).sum() != len(weights):
        raise ValueError("The trees have other sizes than their depths give.")
    sizes = 2 ** (depths + 1) - 1
    place = places_within(sizes)
    level = np.frexp(place + 1)[1] - 1
    is_leaf = level == depths.repeat(sizes)
    chosen = np.array([index for levels in by_level for index in levels] + [-1])
    split = chosen[np.where(is_leaf, -1, starts(depths).repeat(sizes) + level)]
    leaves = np.concatenate([tree["leaf_values"] for tree in trees]).reshape(len(weights), -1)
    value, cover = np.zeros((len(place), leaves.shape[1])), np.zeros(len(place))
    value[is_leaf], cover[is_leaf] = leaves * scale, weights
    for depth in reversed(range(depths.max())):
        parents = np.flatnonzero((level == depth) & ~is_leaf)
        first = parents + place[parents] + 1
        cover[parents] = cover[first] + cover[first + 1]
    children = np.where(is_leaf, -1, [2 * place + 1, 2 * place + 2])
    return _nodes(sizes, children, splits[split], cover, value)


def _nested_nodes(trees: list[Json], splits: np.ndarray, scale: float) -> Nodes:
    rows: list[Any] = []

    def add(node: Json, root: int) -> float:
        """Append the subtree, parents first, and return its weight."""
        place = len(rows)
        if "split" not in node:
            rows.append((-1, -1, -1, node["weight"], node["value"]))
            return node["weight"]
        rows.append(None)
        weight = add(node["left"], root)
        right = len(rows)
        weight += add(node["right"], root)
        rows[place] = (place + 1 - root, right - root, node["split"]["split_index"], weight, None)
        return weight

    roots = []
    for tree in trees:
        roots.append(len(rows))
        add(tree, roots[-1])
    left, right, split, cover, values = zip(*rows, strict=True)
    children = np.array([left, right])
    leaves = np.array([value for value in values if value is not None], np.float64)
    value = np.zeros((len(rows), leaves[0].size))
    value[children[0] < 0] = leaves.reshape(len(leaves), -1) * scale
    sizes = np.diff(roots, append=len(rows))
    return _nodes(sizes, children, splits[list(split)], np.array(cover, np.float64), value)


def _nodes(sizes: Ints, children: Ints, splits: np.ndarray, cover: Floats, value: Floats) -> Nodes:
    one_hot = splits["category"] >= 0
    left, right = np.where(one_hot, children[::-1], children)  # an equal level goes right
    return Nodes(
        sizes=sizes,
        left=left,
        right=right,
        feature=splits["feature"],
        threshold=splits["border"],
        missing_left=splits["missing_left"],
        cover=cover,
        value=value,
        categories=np.array([np.flatnonzero(one_hot), splits["category"][one_hot]]),
    )
