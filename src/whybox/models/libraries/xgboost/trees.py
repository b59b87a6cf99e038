"""XGBoost, from its binary JSON dump."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.models.encoding import (
    CellEncoder,
    Coder,
    LevelCodes,
    category_columns,
    codes_of,
    level_codes,
)
from whybox.models.form import FLOAT32_TOLERANCE, refusal
from whybox.models.libraries.xgboost.objectives import booster_of, intercept, objective_of
from whybox.models.libraries.xgboost.ubjson import Document
from whybox.models.parsed import Nodes, Parsed, starts

TREE_KEYS = frozenset(
    {"left_children", "right_children", "split_indices", "split_conditions", "default_left"}
    | {"sum_hessian", "leaf_weights", "categories", "categories_nodes", "categories_sizes"}
)
UNSIGNED = {12: np.uint16, 14: np.uint32}  # types of level that the dump holds as signed

Columns = dict[str, tuple[Any, Ints]]  # all trees' arrays end to end, and their lengths


@dataclass(frozen=True, eq=False)
class XgboostEncoder(CellEncoder):
    levels: dict[int, LevelCodes]  # from 3.1 on, XGBoost recodes a frame's categories to these
    is_category: Bools
    missing: float
    absent = np.nan

    def coders(self, table: Any) -> dict[int, Coder]:
        return {j: partial(_recode, self.levels.get(j)) for j in category_columns(table)}

    def finish(self, matrix: Floats, columns: Ints) -> Floats:
        if not np.isnan(self.missing):
            matrix[matrix == self.missing] = np.nan
        categories = np.flatnonzero(self.is_category[columns])
        matrix[:, categories] = np.floor(matrix[:, categories])
        return matrix


def _recode(levels: LevelCodes | None, values: pd.Series) -> Floats:
    """XGBoost 3.1 and 3.2 garble text beyond ASCII, and then take only the levels of training."""
    own = values.array.categories.tolist()
    garbled = levels and any(level not in levels and not str(level).isascii() for level in own)
    return level_codes(None if garbled else levels, values)


def learner_of(booster: Any) -> dict[str, Any]:
    return Document(booster.save_raw("ubj"), TREE_KEYS).value()["learner"]


def model_of(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # dart used to wrap a gbtree


def parse(final: Any) -> Parsed:
    wrapped = hasattr(final, "get_booster")
    learner = learner_of(booster_of(final))
    booster, model = learner["gradient_booster"], model_of(learner)
    if booster["name"] == "gblinear":
        raise refusal("This XGBoost model is linear")
    count = len(model["tree_info"])
    # The estimators stop at the best iteration; a Booster does not.
    if wrapped and "best_iteration" in learner["attributes"]:
        count = model["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    if not count:
        raise refusal("The model has no trees")
    weights = booster.get("weight_drop", model.get("weight_drop", []))
    nodes = _nodes(_first_trees(model["trees"], count), np.array(weights[:count]))
    first_output = np.array(model["tree_info"][:count])
    n_features = int(learner["learner_model_param"]["num_feature"])
    is_category = np.zeros(n_features, bool)
    is_category[nodes.feature[nodes.categories[0]]] = True
    missing = final.missing if wrapped and final.missing is not None else np.nan
    encoder = XgboostEncoder(levels_of(model), is_category, float(np.float32(missing)))
    base, links = intercept(learner), objective_of(final, learner).all_links
    return Parsed(nodes, first_output, base, n_features, encoder, links, FLOAT32_TOLERANCE)


def _first_trees(trees: Columns, count: int) -> Columns:
    return {
        key: (array[: sizes[:count].sum()], sizes[:count]) for key, (array, sizes) in trees.items()
    }


def _nodes(trees: Columns, weights: Floats) -> Nodes:
    if "sum_hessian" not in trees:
        raise refusal("This version of XGBoost saves vector leaves without their training weights")
    left, sizes = trees["left_children"]
    right = trees["right_children"][0]
    missing_left = trees["default_left"][0] > 0
    value = _values(trees)
    if len(weights):
        value *= weights.repeat(sizes)[:, None]
    # Rows go left below the threshold. Between float32 numbers, any smaller float64 will do.
    threshold = trees["split_conditions"][0].astype(np.float64)
    threshold -= np.abs(threshold).clip(1e-300, 1e300) * 1e-12
    # The listed categories go right, so those splits are mirrored.
    local, per_tree = trees["categories_nodes"]
    mirrored = local + starts(sizes).repeat(per_tree)
    codes, counts = trees["categories"][0], trees["categories_sizes"][0]
    if counts.sum() != len(codes):
        raise ValueError("The category splits and their categories do not match.")
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    missing_left[mirrored] ^= True
    threshold[mirrored] = np.nan
    return Nodes(
        sizes=sizes,
        left=left,
        right=right,
        feature=trees["split_indices"][0],
        threshold=threshold,
        missing_left=missing_left,
        cover=trees["sum_hessian"][0],
        value=value,
        categories=np.array([mirrored.repeat(counts), codes]),
    )


def _values(trees: Columns) -> Floats:
    """(nodes, width). A scalar leaf keeps its value where a split has its threshold."""
    left, sizes = trees["left_children"]
    is_leaf = left < 0
    if "leaf_weights" not in trees:
        return np.where(is_leaf, trees["split_conditions"][0], 0).astype(np.float64)[:, None]
    # A vector leaf keeps its row of the tree's `leaf_weights` where a split has its right child.
    weights, lengths = trees["leaf_weights"]
    width = len(weights) // np.count_nonzero(is_leaf)
    rows = trees["right_children"][0] + starts(lengths // width).repeat(sizes)
    value = np.zeros((len(left), width))
    value[is_leaf] = weights.reshape(-1, width)[rows[is_leaf]]
    return value


def levels_of(model: dict[str, Any]) -> dict[int, LevelCodes]:
    levels = {}
    for column, stored in enumerate(model.get("cats", {}).get("enc", [])):
        values = np.asarray(stored["values"])
        if len(values) and "offsets" in stored:
            text = values.astype(np.int8).tobytes()
            names = [
                text[start:stop].decode(errors="replace")
                for start, stop in pairwise(stored["offsets"])
            ]
            levels[column] = codes_of(names)
        elif len(values):
            levels[column] = codes_of(values.astype(UNSIGNED.get(stored["type"], int)).tolist())
    return levels
