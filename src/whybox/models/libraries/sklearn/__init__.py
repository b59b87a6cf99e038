"""scikit-learn, and any model that follows its conventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whybox.core.containers import kinds_of, library_of
from whybox.models.adapter import input_names
from whybox.models.form import Form
from whybox.models.libraries.sklearn.bayes import read_bayes
from whybox.models.libraries.sklearn.columns import expected, stamp, width
from whybox.models.libraries.sklearn.ensembles import read_wrapper
from whybox.models.libraries.sklearn.linear import linked, read_linear
from whybox.models.libraries.sklearn.member_scales import calls
from whybox.models.libraries.sklearn.trees import parse
from whybox.models.wrappers import members

__all__ = ["calls", "combined", "expected", "inner", "names", "read", "stamp", "width"]


def names(model: Any) -> Sequence[Any] | None:
    known = ("feature_names_in_", "feature_names_", "feature_names")
    found = (getattr(model, attribute, None) for attribute in known)
    if (own := next((names for names in found if names is not None), None)) is not None:
        return own
    theirs = [input_names(member) for member in members(model)]
    return theirs[0] if theirs and theirs.count(theirs[0]) == len(theirs) else None


def inner(model: Any) -> list[Any] | None:
    kinds = kinds_of(model) if "sklearn" in library_of(model) else set()
    if "FrozenEstimator" in kinds:
        return [model.estimator]
    if "BaseSearchCV" in kinds and hasattr(model, "best_estimator_"):
        return [model.best_estimator_]
    if "Pipeline" not in kinds:
        return None
    *before, last = (step for _, step in model.steps)
    # "passthrough" and resamplers do nothing at prediction time.
    return [*(step for step in before if hasattr(step, "transform")), last]


def combined(step: Any) -> None:
    """The steps of scikit-learn that work column by column have rules in `pipeline`."""


def read(final: Any, scale: str, inputs: Any) -> Form:
    if form := read_wrapper(final, scale, inputs):
        return form
    bayes = read_bayes(final)
    columns = bayes or read_linear(final)
    if columns is None:
        return parse(final, scale).form(scale, type(final).__name__)
    form = Form.additive(columns, inputs.shape[1])
    if bayes and (count := form.n_margins) > 2:
        form = form.mapped(np.eye(count) - 1 / count)
    return linked(form, final, scale)
