"""scikit-learn's trees, forests and gradient boosters, from their arrays of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import kinds_of
from whybox.models.boosting import booster_links
from whybox.models.encoding import Coder, as_table, numbers
from whybox.models.form import refusal
from whybox.models.parsed import (
    Nodes,
    Parsed,
    places_within,
    set_bits,
    starts,
)

BITSET_SPLIT, HASH_SPLIT = 1, 2
BITSET_BITS = 256
MOST_HASHED = 2**25  # pairs of a split and a category: about 1 GB while they are listed


@dataclass(frozen=True, eq=False)
class SklearnEncoder:
    dtype: type
    category_columns: Ints
    preprocessor: Any  # the model's own encoder of those, which it outputs first

    @classmethod
    def of(cls, final: Any, dtype: type) -> "SklearnEncoder":
        columns = np.flatnonzero(getattr(final, "is_categorical_", ()))  # or None: no columns
        return cls(dtype, columns, final._preprocessor if len(columns) else None)

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        table = as_table(inputs)
        coders = {} if self.preprocessor is None else self._coders(inputs, pd.DataFrame(table))
        return numbers(table, columns, self.dtype, coders)

    def _coders(self, inputs: Any, frame: pd.DataFrame) -> dict[int, Coder]:
        """The model's encoder is slow, so it sees only one row for each level."""
        from sklearn.utils import _safe_indexing

        levels = [pd.factorize(frame.iloc[:, j])[0] + 1 for j in self.category_columns]
        examples = [np.zeros(each.max() + 1, np.intp) for each in levels]
        for example, each in zip(examples, levels, strict=True):
            example[each] = np.arange(len(frame))
        rows = np.unique(np.concatenate(examples))
        encoded = self.preprocessor.transform(_safe_indexing(inputs, rows))
        return {
            column: partial(_given, encoded[rows.searchsorted(examples[j]), j][levels[j]])
            for j, column in enumerate(self.category_columns)
        }


def _given(codes: Floats, values: pd.Series) -> Floats:
    return codes


def parse(final: Any) -> Parsed:
    kinds = kinds_of(final)
    if "BaseDecisionTree" in kinds:
        return _forest(final, [final])
    if kinds & {"ForestClassifier", "ForestRegressor"}:
        return _forest(final, final.estimators_)
    if "BaseGradientBoosting" in kinds:
        return _gradient_boosting(final)
    if "BaseHistGradientBoosting" in kinds:
        return _histogram_boosting(final)
    raise refusal(f"{type(final).__name__} is not a model whose structure whybox knows", depth=0)


def _forest(final: Any, trees: Sequence[Any]) -> Parsed:
    classifies = hasattr(final, "classes_")
    if classifies and final.n_outputs_ > 1:
        raise refusal("This classifier has several targets")
    nodes = _nodes(trees, 1 / len(trees))
    base = np.zeros(nodes.value.shape[1])
    links = {"probability" if classifies else "prediction": None}
    encoder = SklearnEncoder.of(final, np.float32)
    return Parsed(nodes, np.zeros(len(trees), int), base, final.n_features_in_, encoder, links)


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
    encoder = SklearnEncoder.of(final, np.float32)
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
    encoder = SklearnEncoder.of(final, np.float64)
    # The trees number the columns as the model's encoder leaves them: categories first.
    others = np.delete(np.arange(final.n_features_in_), encoder.category_columns)
    nodes = _histogram_nodes(trees, np.concatenate([encoder.category_columns, others]))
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
