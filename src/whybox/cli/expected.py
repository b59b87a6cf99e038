"""What a fitted model tells of the columns that it was trained on."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from whybox.core.containers import library_of
from whybox.core.errors import InputError

Kind = Literal["unknown", "number", "text", "levels", "category", "unrecorded levels"]


@dataclass(frozen=True)
class Expected:
    """Plain values from a known set are "levels"; a "category" has pandas' dtype as well."""

    kind: Kind = "unknown"
    levels: tuple[Any, ...] = ()


UNKNOWN, NUMBER, TEXT = Expected(), Expected("number"), Expected("text")
ByColumn = dict[str, Expected]
TAKE_ANYTHING = ("FeatureUnion", "FunctionTransformer", "MissingIndicator", "SimpleImputer")


def expected_by(model: Any, columns: Sequence[str], wordy: Callable[[], set[str]]) -> ByColumn:
    """`columns` are those that the model takes, in its order. `wordy` finds those of text."""
    model = _inner(getattr(model, "__self__", model))
    libraries = library_of(model)
    if "sklearn" in libraries and hasattr(model, "steps"):
        return _pipeline([step for _, step in model.steps], columns, wordy)
    if not width_of(model):  # a function, or not fitted
        return {}
    if "xgboost" in libraries:
        return _xgboost(model, columns)
    if "lightgbm" in libraries:
        return _lightgbm(model, columns, wordy)
    if "catboost" in libraries:
        text = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
        return {name: TEXT if j in text else NUMBER for j, name in enumerate(columns)}
    if not type(model).__module__.startswith("sklearn.") or type(model).__name__ in TAKE_ANYTHING:
        return {}
    if hasattr(model, "transformers_"):
        return _by_branch(model, columns, wordy)
    if hasattr(model, "categories_"):
        return _encoder(model, columns)
    return dict.fromkeys(columns, NUMBER)


def width_of(model: Any) -> int | None:
    """How many columns a model takes, if it says."""
    model = getattr(model, "__self__", model)
    if "catboost" in library_of(model):
        return len(model.feature_names_ or ()) or None
    if count := getattr(model, "num_feature", None) or getattr(model, "num_features", None):
        return count() if callable(count) else None
    return getattr(model, "n_features_in_", None)


def _inner(model: Any) -> Any:
    """The part of a wrapper that first sees the columns."""
    if "sklearn" not in library_of(model) or hasattr(model, "steps"):
        return model
    for name in ("best_estimator_", "regressor_", "estimator_", "_preprocessor"):
        if width_of(inner := getattr(model, name, None)):
            return _inner(inner) if width_of(inner) == width_of(model) else None
    for name in ("calibrated_classifiers_", "estimators_"):
        if isinstance(members := getattr(model, name, None), list) and members:
            first = members[0].estimator if name.startswith("calibrated") else members[0]
            return _inner(first) if width_of(first) == width_of(model) else None
    return _inner(model.estimator) if type(model).__name__ == "FrozenEstimator" else model


def _pipeline(steps: list[Any], columns: Sequence[str], wordy: Callable[[], set[str]]) -> ByColumn:
    for step in steps:
        if step in (None, "passthrough"):
            continue
        if type(step).__name__ != "SimpleImputer":
            return expected_by(step, columns, wordy)
        if not width_of(step) or len(step.get_feature_names_out()) != len(columns):
            return {}
    return {}


def _by_branch(model: Any, columns: Sequence[str], wordy: Callable[[], set[str]]) -> ByColumn:
    found: ByColumn = {}
    names = np.array(columns, dtype=object)
    for label, branch, _ in model.transformers_:
        taken = names[model._transformer_to_input_indices[label]].tolist()
        if branch == "drop":  # any text will do
            found = dict.fromkeys(taken if label == "remainder" else (), TEXT) | found
        elif taken:
            found = expected_by(branch, taken, wordy) | found
    return found


def _encoder(model: Any, columns: Sequence[str]) -> ByColumn:
    return {
        name: Expected("levels", tuple(levels))
        for name, levels in zip(columns, model.categories_, strict=True)
        if all(isinstance(level, str | Real | np.bool_ | None) for level in levels)
    }


def _xgboost(model: Any, columns: Sequence[str]) -> ByColumn:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    found = dict.fromkeys(columns, NUMBER)
    if booster.feature_names is None:  # trained on an array, where categories are their codes
        return found
    places = [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    recorded: list[Any] = []
    if places and hasattr(booster, "get_categories"):  # since XGBoost 3.1
        categories = booster.get_categories(export_to_arrow=True)
        recorded = [] if categories.empty() else categories.to_arrow()
    for j in places:
        found[columns[j]] = (
            Expected("category", tuple(recorded[j][1].to_pylist()))
            if recorded and not _is_garbled(recorded[j][1])
            else Expected("unrecorded levels")
        )
    return found


def _is_garbled(levels: pa.Array) -> bool:
    """XGBoost 3.1 and 3.2 cut text levels at the wrong bytes once one goes beyond ASCII."""
    from xgboost import __version__

    if not (__version__.startswith(("3.1.", "3.2.")) and pa.types.is_string(levels.type)):
        return False
    return not b"".join(levels.view(pa.binary()).to_pylist()).isascii()


def _lightgbm(model: Any, columns: Sequence[str], wordy: Callable[[], set[str]]) -> ByColumn:
    booster = getattr(model, "booster_", model)
    found = dict.fromkeys(columns, NUMBER)
    if not (levels := booster.pandas_categorical):
        return found
    # The levels are listed without their columns, and the list of columns omits ordered ones.
    line = re.search(r"\[categorical_feature: ([\d,]*)\]", booster.model_to_string(num_iteration=1))
    listed = {columns[int(j)] for j in re.findall(r"\d+", line[1] if line else "")}
    text = wordy()
    for chosen in (listed | text, listed, text):
        if len(chosen) == len(levels):
            return found | _categories((name for name in columns if name in chosen), levels)
    raise InputError(
        f"The model was trained on {len(levels)} category columns, and does not say which. "
        "Name each with --categorical."
    )


def _categories(names: Iterable[str], levels: list[list[Any]]) -> ByColumn:
    return {n: Expected("category", tuple(each)) for n, each in zip(names, levels, strict=True)}
