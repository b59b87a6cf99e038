"""scikit-learn's trees, forests and gradient boosters, from their arrays of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import kinds_of
from whybox.models.boosting import booster_links
from whybox.models.encoding import CellEncoder, Coder, Encoder, numbers
from whybox.models.form import refusal
from whybox.models.links import Link
from whybox.models.parsed import Nodes, Parsed, places_within, set_bits, starts

BITSET_SPLIT, HASH_SPLIT = 1, 2
BITSET_BITS = 256
MOST_HASHED = 2**25  # pairs of a split and a category: about 1 GB while they are listed


@dataclass(frozen=True, eq=False)
class SklearnEncoder(CellEncoder):
    dtype: type
    levels: dict[int, pd.Index]  # of the columns that the model takes as categories

    def precision(self, table: Any) -> type:
        return self.dtype

    def coders(self, table: Any) -> dict[int, Coder]:
        return {column: partial(_codes, levels) for column, levels in self.levels.items()}


@dataclass(frozen=True, eq=False)
class Preprocessed:
    """The model's own slow encoder, for where None is a level and so a gap may be one too."""

    preprocessor: Any
    dtype: type
    order: Ints

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        matrix = self.preprocessor.transform(inputs)[:, self.order.argsort()]
        return numbers(matrix, columns, self.dtype, {})


def _encoder(final: Any, dtype: type) -> Encoder:
    columns = np.flatnonzero(getattr(final, "is_categorical_", ()))  # or None: no columns
    known = final._preprocessor.transformers_[0][1].categories_ if len(columns) else ()
    if any(None in each.tolist() for each in known):
        return Preprocessed(final._preprocessor, dtype, _categories_first(final))
    levels = (pd.Index(each[each == each], dtype=each.dtype) for each in known)
    return SklearnEncoder(dtype, dict(zip(columns.tolist(), levels, strict=True)))


def _categories_first(final: Any) -> Ints:
    """The columns in the order in which the model's own encoder leaves them."""
    is_category = np.broadcast_to(np.asarray(final.is_categorical_, bool), final.n_features_in_)
    return np.argsort(~is_category, kind="stable")


def _codes(levels: pd.Index, values: Any) -> Floats:
    codes = levels.get_indexer(values)
    return np.where(codes < 0, np.nan, codes)


def parse(final: Any, scale: str) -> Parsed:
    kinds = kinds_of(final)
    if "BaseDecisionTree" in kinds:
        return forest(final, [final], scale)
    if kinds & {"ForestClassifier", "ForestRegressor", "IsolationForest"}:
        return forest(final, final.estimators_, scale)
    if "BaseGradientBoosting" in kinds:
        return _gradient_boosting(final)
    if "BaseHistGradientBoosting" in kinds:
        return _histogram_boosting(final)
    if kinds & {"function", "method", "partial"}:
        remedy = "If it only calls a model, pass that model, and choose the scale with output="
        raise refusal("A function cannot be looked into", remedy, depth=0)
    raise refusal(f"{type(final).__name__} is not a model whose structure whybox knows", depth=0)


def forest(final: Any, trees: Sequence[Any], scale: str) -> Parsed:
    """The mean of some trees, each of which may have been fitted on columns of its own."""
    nodes, width = _nodes(trees, 1.0), final.n_features_in_
    value, links = nodes.value, dict[str, Link | None](prediction=None)
    if hasattr(final, "estimators_features_"):
        sizes = np.array([len(each) for each in final.estimators_features_])
        places = starts(sizes).repeat(nodes.sizes) + nodes.feature.clip(0)
        nodes = replace(nodes, feature=np.concatenate(final.estimators_features_)[places])
    if "IsolationForest" in kinds_of(final):
        splits = np.concatenate([tree.tree_.compute_node_depths() - 1 for tree in trees])
        rows = np.concatenate([tree.tree_.n_node_samples for tree in trees])
        value, usual = (splits + mean_path(rows))[:, None], float(mean_path(final.max_samples_))
        links = {"path_length": None, "margin": partial(_normality, usual, final.offset_)}
    elif getattr(final, "n_outputs_", 1) > 1 and hasattr(final, "classes_"):
        value, links = value[:, 1::2], {"probability": None}  # each label's yes
    elif hasattr(final, "classes_") and scale == "prediction" and trees[0] is final:
        value = np.eye(value.shape[1])[value.argmax(axis=1)]
    elif hasattr(final, "classes_"):
        links = {"probability": None}
    nodes, base = replace(nodes, value=value / len(trees)), np.zeros(value.shape[1])
    encoder = _encoder(final, np.float32)
    return Parsed(nodes, np.zeros(len(trees), int), base, width, encoder, links)


def mean_path(rows: Any) -> Floats:
    """The splits that isolate one of so many rows, on average (Liu et al., 2008)."""
    many = np.maximum(rows, 3)
    estimate = 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many
    return np.where(rows > 2, estimate, rows - 1)


def _normality(usual: float, offset: float, lengths: Floats) -> Floats:
    return -np.exp2(-lengths / usual) - offset


def _gradient_boosting(final: Any) -> Parsed:
    init = final.init_
    is_dummy = type(init).__name__ in ("DummyClassifier", "DummyRegressor")
    if not (isinstance(init, str) or (is_dummy and init.strategy != "stratified")):
        raise refusal(f"This booster starts from the predictions of {type(init).__name__}")
    base = final._raw_predict_init(np.zeros((1, final.n_features_in_), np.float32))[0]
    trees = final.estimators_.ravel()
    nodes = _nodes(trees, final.learning_rate)
    first_output = np.arange(len(trees)) % len(base)
    links = booster_links(hasattr(final, "classes_"))
    encoder = _encoder(final, np.float32)
    return Parsed(nodes, first_output, base, final.n_features_in_, encoder, links)


def _nodes(trees: Sequence[Any], weight: float) -> Nodes:
    states = [tree.tree_.__getstate__() for tree in trees]
    records = [state["nodes"] for state in states]
    value = np.concatenate([state["values"] for state in states])
    threshold = _joined(records, "threshold")
    categories: Ints = np.empty((2, 0), np.intp)
    if getattr(trees[0], "is_categorical_", None) is not None:
        kind = _joined(records, "split_kind")
        threshold[kind > 0] = np.nan
        counts = trees[0]._categorical_counts[_joined(records, "feature").clip(0)]
        categories = _categories(kind, _joined(records, "left_cat_bitset"), counts)
    return Nodes(
        sizes=np.array([len(record) for record in records]),
        left=_joined(records, "left_child", np.int32),
        right=_joined(records, "right_child", np.int32),
        feature=_joined(records, "feature", np.int32),
        threshold=threshold,
        missing_left=_joined(records, "missing_go_to_left"),
        cover=_joined(records, "weighted_n_node_samples"),
        value=value.reshape(len(value), -1) * weight,
        categories=categories,
    )


def _joined(records: Sequence[np.ndarray], field: str, dtype: type | None = None) -> Any:
    return np.concatenate([record[field] for record in records], dtype=dtype, casting="same_kind")


def _categories(kind: Ints, bitsets: Ints, counts: Ints) -> Ints:
    """The best splitter lists a split's categories. The random one keeps the seed of a hash."""
    listed, hashed = np.flatnonzero(kind == BITSET_SPLIT), np.flatnonzero(kind == HASH_SPLIT)
    counts = counts[hashed]
    if counts.sum() > MOST_HASHED:
        raise refusal("The random category splits have too many categories to list")
    nodes, codes = hashed.repeat(counts), places_within(counts)
    goes_left = _mixed(bitsets[nodes, 0] ^ codes.astype(np.uint32)) & 1 > 0
    return np.hstack([_bitset_pairs(listed, bitsets[listed]), [nodes[goes_left], codes[goes_left]]])


def _mixed(bits: Ints) -> Ints:
    """The "lowbias32" hash, by which random category splits route."""
    bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
    return bits ^ bits >> 16


def _bitset_pairs(nodes: Ints, bitsets: Ints) -> Ints:
    rows, codes = np.divmod(set_bits(bitsets), BITSET_BITS)
    return np.array([nodes[rows], codes])


def _histogram_boosting(final: Any) -> Parsed:
    trees = [tree for iteration in final._predictors for tree in iteration]
    base = final._baseline_prediction.ravel()
    first_output = np.arange(len(trees)) % len(base)
    links = booster_links(type(final._loss.link).__name__ != "IdentityLink", str(final.loss))
    encoder = _encoder(final, np.float64)
    nodes = _histogram_nodes(trees, _categories_first(final))
    return Parsed(nodes, first_output, base, final.n_features_in_, encoder, links)


def _histogram_nodes(trees: Sequence[Any], columns: Ints) -> Nodes:
    # Joining the records as bytes is far quicker than as records, or than field by field.
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype)
    sizes = np.array([len(tree.nodes) for tree in trees])
    is_split = nodes["is_leaf"] == 0
    is_category = is_split & (nodes["is_categorical"] > 0)
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    rows = starts(np.array([len(each) for each in bitsets])).repeat(sizes) + nodes["bitset_idx"]
    chosen = np.flatnonzero(is_category)
    return Nodes(
        sizes=sizes,
        left=np.where(is_split, nodes["left"].astype(np.int32), -1),
        right=nodes["right"],
        feature=columns[nodes["feature_idx"]],
        threshold=np.where(is_category, np.nan, nodes["num_threshold"]),
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        value=nodes["value"][:, None],
        categories=_bitset_pairs(chosen, np.concatenate(bitsets)[rows[chosen]]),
    )
