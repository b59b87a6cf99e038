"""What scikit-learn's estimators and steps expect of each column."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from whybox.models.expected import (
    NUMBER,
    UNKNOWN,
    ByColumn,
    Expected,
    Glimpse,
    expected_by,
    strictest,
)

TAKE_ANYTHING = ("FeatureUnion", "FunctionTransformer", "MissingIndicator", "SimpleImputer")


def width(model: Any) -> int | None:
    return getattr(model, "n_features_in_", None)


def stamp(model: Any) -> None:
    """None is needed: fitting again replaces an estimator's attributes."""


def expected(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    if not type(model).__module__.startswith("sklearn.") or type(model).__name__ in TAKE_ANYTHING:
        return {}
    if (encoder := getattr(model, "_preprocessor", None)) is not None:  # of a histogram booster
        return expected_by(encoder, columns, glimpse)
    if hasattr(model, "transformers_"):
        return _by_branch(model, columns, glimpse)
    if hasattr(model, "categories_"):
        return {
            name: Expected("levels", tuple(levels))
            for name, levels in zip(columns, model.categories_, strict=True)
            if all(isinstance(level, str | Real | np.bool_ | None) for level in levels)
        }
    if hasattr(model, "estimators_features_"):  # each member of a bagging takes its own columns
        return {} if hasattr(model.estimator_, "steps") else dict.fromkeys(columns, NUMBER)
    return dict.fromkeys(columns, NUMBER)


def _by_branch(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    wishes: dict[str, list[Expected]] = {name: [] for name in columns}
    names = np.array(columns, dtype=object)
    for label, branch, _ in model.transformers_:
        taken = names[model._transformer_to_input_indices[label]].tolist()
        if taken and branch != "drop":
            found = expected_by(branch, taken, glimpse)
            for name in taken:
                wishes[name].append(found.get(name, UNKNOWN))
    return {name: strictest(each) for name, each in wishes.items()}
