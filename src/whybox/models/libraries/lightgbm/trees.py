"""LightGBM, from its text dump. The rules of routing are those of its `tree.h`."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.arrays import Bools, Floats, Ints
from whybox.models.encoding import (
    CellEncoder,
    Coder,
    LevelCodes,
    category_columns,
    codes_of,
    level_codes,
)
from whybox.models.form import refusal
from whybox.models.libraries.lightgbm.objectives import booster_of, objective_of
from whybox.models.parsed import Nodes, Parsed, check_indices, check_links, places_within, set_bits

ZERO = float(np.float32(1e-35))  # LightGBM takes anything this small for 0
IS_CATEGORY, DEFAULT_LEFT = 1, 2  # bits of `decision_type`; the next two say what is missing
ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2
FIRST_ROUNDS = 8
PART_BYTES = 800_000  # safely within the 1 MiB that LightGBM tries first

Fields = dict[str, list[str]]  # each key's text, once for every tree that has it


@dataclass(frozen=True, eq=False)
class LightGbmEncoder(CellEncoder):
    levels: list[LevelCodes]  # of a frame's category columns, in the order in which they come
    is_category: Bools
    zero_is_missing: Bools
    exact_kinds: str  # the kinds of array that are not cast to float32

    def precision(self, table: Any) -> type:
        rounds = isinstance(table, np.ndarray) and table.dtype.kind not in self.exact_kinds
        return np.float32 if rounds else np.float64

    def coders(self, table: Any) -> dict[int, Coder]:
        places = category_columns(table)
        levels = dict(zip(places, self.levels, strict=False))  # none if it was fitted on an array
        return {place: partial(level_codes, levels.get(place)) for place in places}

    def finish(self, matrix: Floats, columns: Ints) -> Floats:
        categories = np.flatnonzero(self.is_category[columns])
        matrix[:, categories] = np.trunc(matrix[:, categories])
        if self.zero_is_missing.any():
            matrix[(np.abs(matrix) <= ZERO) & self.zero_is_missing[columns]] = np.nan
        return matrix


def parse(final: Any) -> Parsed:
    booster = booster_of(final)
    if getattr(final, "pred_early_stop", False):
        raise refusal("With pred_early_stop, LightGBM uses other trees for each row")
    fields = _fields(booster)
    if "1" in fields["is_linear"]:
        raise refusal("This LightGBM model has linear models in its leaves")
    outputs = booster.num_model_per_iteration()
    trees = len(fields["num_leaves"])
    if not trees:
        raise refusal("The model has no trees")
    n_features = booster.num_feature()
    splits = _Splits.of(fields)
    nodes = _nodes(fields, splits, trees // outputs if "average_output" in fields else 1)
    encoder = LightGbmEncoder(
        levels=[codes_of(levels) for levels in booster.pandas_categorical or ()],
        is_category=splits.features_where(splits.is_category, n_features),
        zero_is_missing=_zero_is_missing(splits, n_features),
        exact_kinds="f" if final is booster else "fO",  # the estimators convert objects first
    )
    links = objective_of(final, "".join(fields["objective"][:1])).all_links
    return Parsed(nodes, np.arange(trees) % outputs, np.zeros(outputs), n_features, encoder, links)


def rounds_of(booster: Any) -> int:
    """How many rounds `predict` uses."""
    rounds = booster.current_iteration()
    return min(rounds, booster.best_iteration) if booster.best_iteration > 0 else rounds


def check_dump(dump: str) -> None:
    fields = _add_fields(dump, defaultdict(list))
    if fields["num_leaves"]:
        nodes, width = _nodes(fields, _Splits.of(fields), 1), int(fields["max_feature_idx"][0]) + 1
        check_links(nodes.sizes, nodes.left, nodes.right, nodes.feature, width)
        check_indices((np.array(" ".join(fields["leaf_features"]).split(), int), width))


@dataclass(frozen=True, eq=False)
class _Splits:
    feature: Ints
    threshold: Floats  # in a category split, the number of its bitset within the tree
    decision: Ints

    @classmethod
    def of(cls, fields: Fields) -> "_Splits":
        feature, decision = _array(fields["split_feature"]), _array(fields["decision_type"])
        return cls(feature, _array(fields["threshold"], "float64"), decision)

    @property
    def is_category(self) -> Bools:
        return self.decision & IS_CATEGORY > 0

    @property
    def missing(self) -> Ints:
        return np.where(self.is_category, 0, self.decision >> 2 & 3)

    def features_where(self, chosen: Bools, n_features: int) -> Bools:
        return np.isin(np.arange(n_features), self.feature[chosen])

    def routing(self) -> tuple[Floats, Bools]:
        """`Ensemble`'s thresholds and `missing_left`."""
        threshold = self.threshold.copy()
        threshold[(threshold >= 0) & (threshold < ZERO)] = ZERO
        threshold[(threshold < 0) & (threshold >= -ZERO)] = np.nextafter(-ZERO, -1)
        threshold[self.is_category] = np.nan
        # NaN counts as 0 in a column that had none in training, and goes right among categories.
        return threshold, np.where(
            self.missing > 0, self.decision & DEFAULT_LEFT > 0, threshold >= 0
        )


def _fields(booster: Any) -> Fields:
    """The trees that `predict` uses. They are dumped in parts, as a long dump is made twice."""
    fields: Fields = defaultdict(list)
    done, step, rounds = 0, FIRST_ROUNDS, rounds_of(booster)
    while done < rounds:
        step = min(step, rounds - done)
        dump = booster.model_to_string(num_iteration=step, start_iteration=done)
        _add_fields(dump, fields)
        done += step
        step = max(FIRST_ROUNDS, step * PART_BYTES // len(dump))
    return fields


def _add_fields(dump: str, fields: Fields) -> Fields:
    for line in dump[: dump.rindex("\nend of trees\n")].split("\n"):
        key, _, text = line.partition("=")
        fields[key].append(text)
    return fields


def _array(lines: list[str], dtype: str = "int64") -> Any:
    """All numbers on these lines. Arrow parses them several times faster than NumPy."""
    words = pc.split_pattern(pa.array([line for line in lines if line], pa.large_string()), " ")
    return words.flatten().cast(dtype).to_numpy()


def _nodes(fields: Fields, splits: _Splits, divisor: int) -> Nodes:
    """Each tree's splits, then its leaves."""
    inner = _array(fields["num_leaves"]) - 1
    if inner.sum() != len(splits.feature):
        raise ValueError("The trees have other sizes than stated.")
    sizes = 2 * inner + 1
    is_split = places_within(sizes) < inner.repeat(sizes)
    at_splits, at_leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    first_leaf = inner.repeat(inner)

    def spread(of_splits: Any, of_leaves: Any) -> Any:
        merged = np.empty(len(is_split), np.result_type(of_splits, of_leaves))
        merged[at_splits], merged[at_leaves] = of_splits, of_leaves
        return merged

    def children(key: str) -> Ints:
        child = _array(fields[key])
        check_indices((np.maximum(child, ~child), first_leaf + (child < 0)))
        return spread(np.where(child < 0, first_leaf + ~child, child), -1)

    threshold, missing_left = splits.routing()
    leaf_counts = _array([line or "0" for line in fields["leaf_count"]])  # blank in a lone leaf
    owners, codes = _categories(fields, splits, inner)
    return Nodes(
        sizes=sizes,
        left=children("left_child"),
        right=children("right_child"),
        feature=spread(splits.feature, 0),
        threshold=spread(threshold, 0),
        missing_left=spread(missing_left, False),
        cover=spread(_array(fields["internal_count"]), leaf_counts),
        value=spread(0, _array(fields["leaf_value"], "float64") / divisor)[:, None],
        categories=np.array([at_splits[owners], codes]),
    )


def _categories(fields: Fields, splits: _Splits, inner: Ints) -> tuple[Ints, Ints]:
    """Pairs of a split and a category that goes left there."""
    chosen = np.flatnonzero(splits.is_category)
    if not len(chosen):
        return chosen, chosen
    counts = _array(fields["num_cat"])
    widths = np.diff(_array(fields["cat_boundaries"]))  # in words; negative from tree to tree
    widths = widths[widths >= 0]
    words = _array(fields["cat_threshold"])
    if widths.sum() != len(words) or not len(widths) == counts.sum() == len(chosen):
        raise ValueError("The category splits and their bitsets do not match.")
    check_indices((splits.threshold[chosen].astype(int), counts.repeat(inner)[chosen]))
    first_bitset = (np.cumsum(counts) - counts).repeat(inner)[chosen]
    owners = chosen[np.argsort(first_bitset + splits.threshold[chosen])]
    word, bit = np.divmod(set_bits(words), 32)
    return owners.repeat(widths)[word], places_within(widths)[word] * 32 + bit


def _zero_is_missing(splits: _Splits, n_features: int) -> Bools:
    zero = splits.features_where(splits.missing == ZERO_IS_MISSING, n_features)
    if (zero & splits.features_where(splits.missing == NAN_IS_MISSING, n_features)).any():
        raise refusal("Only some of this LightGBM model's trees take zero as missing")
    return zero
