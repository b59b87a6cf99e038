"""XGBoost's model files, and what a model says of its columns."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whybox.core.errors import InputError
from whybox.models.expected import NUMBER, ByColumn, Expected, Glimpse
from whybox.models.files import optional
from whybox.models.libraries.xgboost.objectives import booster_of, version
from whybox.models.libraries.xgboost.trees import TREE_KEYS, learner_of, levels_of, model_of
from whybox.models.libraries.xgboost.ubjson import Document
from whybox.models.parsed import check_indices, check_links, places_within, starts

SENTINELS = (-99, -999, -9999, -99999, -999999, 999, 9999, 99999, 999999)
UNRECORDED = Expected("unrecorded levels")
FAR = 3  # times the largest of a column's thresholds
FROM_FILE = "whybox_from_file"  # an attribute of the boosters whose `missing` is lost
START = rb'\{(\s*"version":[^"]*)?(\s*"|L\0{7}\x07)learner'
OTHER_FORMATS = {
    rb"(?s)binf|CONFIG-offset|[^{].{130,200}gb(tree|linear)": "in XGBoost's old binary format",
    rb'\[\s*"?\s*\{\s*\\?"nodeid|booster\[0\]:': "from XGBoost's dump_model, not a model",
}


def load(path: Path, start: bytes) -> Any:
    if not re.match(START, start):
        for pattern, named in OTHER_FORMATS.items():
            if re.match(pattern, start):
                raise InputError(
                    f"{path} is {named}. With the XGBoost that wrote it, call "
                    "save_model('model.json') on the model, and give that file."
                )
        return None
    content = bytearray(path.read_bytes())  # XGBoost would take the format from the suffix
    _check(content)
    xgboost = optional("xgboost")
    model = booster = xgboost.Booster(model_file=content)
    # The estimator that was saved predicts with the trees up to its best round; a Booster, all.
    if booster.attr("best_iteration") and (saved := booster.attr("scikit_learn")):
        kind = json.loads(saved).get("_estimator_type", "regressor")
        model = getattr(xgboost, f"XGB{kind.title()}")(enable_categorical=True)
        model.load_model(content)
        model.get_booster().set_attr(**{FROM_FILE: "1"})
    return model


def _check(content: bytearray) -> None:
    """XGBoost follows every length and index in a file, even out of its memory."""
    is_binary = content.startswith(b"{L")
    keys = TREE_KEYS | {"parents", "split_type", "categories_segments"}
    learner = (Document(content, keys).value() if is_binary else json.loads(content))["learner"]
    model, sizes = model_of(learner), learner["learner_model_param"]
    if not (trees := model.get("trees")):
        return
    if not is_binary:
        trees = {key: _column([tree[key] for tree in trees]) for key in keys & trees[0].keys()}
    left, counts = trees["left_children"]
    feature, parents = trees["split_indices"][0], trees["parents"][0]
    check_links(counts, left, trees["right_children"][0], feature, int(sizes["num_feature"]))
    outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    parents = np.where(places_within(counts), parents & (2**31 - 1), 0)  # a root has none
    bounds = [(np.asarray(model["tree_info"]), outputs), (parents, counts.repeat(counts))]
    if "categories_nodes" in trees:
        owners, per_tree = trees["categories_nodes"]
        listed = owners + starts(counts).repeat(per_tree)
        if not np.array_equal(listed, np.flatnonzero(trees["split_type"][0])):
            raise ValueError("The category splits and their categories do not match")
        ends = trees["categories_segments"][0] + trees["categories_sizes"][0] - 1
        bounds += [(owners, counts.repeat(per_tree)), (trees["categories"][0], 2**24)]
        bounds.append((ends, trees["categories"][1].repeat(per_tree)))
    if len(order := np.asarray(model.get("cats", {}).get("sorted_idx", ()))):
        levels = np.diff(model["cats"]["feature_segments"])
        bounds.append((order, levels.repeat(levels)))
    check_indices(*bounds)


def _column(lists: list[list[Any]]) -> tuple[Any, Any]:
    return np.array([item for each in lists for item in each]), np.array([*map(len, lists)])


def width(model: Any) -> int | None:
    is_fitted = getattr(model, "__sklearn_is_fitted__", lambda: True)()
    return booster_of(model).num_features() if is_fitted else None


def expected(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    booster = booster_of(model)
    dump = model_of(learner_of(booster))
    found = dict.fromkeys(columns, NUMBER)
    if dump.get("trees") and (model is booster or booster.attr(FROM_FILE)):
        for j, sentinels in _sentinels(dump["trees"], len(columns)).items():
            found[columns[j]] = Expected("number", sentinels=sentinels)
    if booster.feature_names is None:  # trained on an array, where categories are their codes
        return found
    recorded = levels_of(dump)  # since XGBoost 3.1
    for j in (j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"):
        levels = tuple(recorded.get(j, ()))
        # XGBoost 3.1 and 3.2 cut text levels at the wrong bytes once one goes beyond ASCII.
        is_garbled = version() < (3, 3) and not "".join(map(str, levels)).isascii()
        is_lost = is_garbled or not levels
        found[columns[j]] = UNRECORDED if is_lost else Expected("category", levels)
    return found


def _sentinels(trees: Any, n_features: int) -> dict[int, tuple[float, ...]]:
    """For each column, the codes far from its splits that would go another way than a gap."""
    splits = trees["left_children"][0] >= 0
    feature, goes_left = trees["split_indices"][0][splits], trees["default_left"][0][splits] > 0
    reach = np.zeros(n_features)
    np.fmax.at(reach, feature, np.abs(trees["split_conditions"][0][splits]))
    # A low number always goes left, and a high one right.
    parted = {True: set(feature[~goes_left].tolist()), False: set(feature[goes_left].tolist())}
    return {
        j: tuple(code for code in SENTINELS if abs(code) > FAR * reach[j] and j in parted[code < 0])
        for j in parted[True] | parted[False]
    }
