"""Linear models and GLMs: the term of column j is wⱼ xⱼ, on the scale of the linear predictor."""

from typing import Any

import numpy as np

from whybox.models.terms import Linear, as_matrix


def read_linear(final: Any) -> Linear | None:
    """The weights of any estimator that has them, or of a wrapper around such estimators."""
    kind = type(final).__name__
    if kind == "RANSACRegressor":
        return read_linear(final.estimator_)
    if kind in ("OneVsRestClassifier", "MultiOutputRegressor"):
        return _side_by_side(final.estimators_)
    if not (hasattr(final, "coef_") and hasattr(final, "intercept_")):
        return None
    coef = final.coef_.toarray() if hasattr(final.coef_, "toarray") else final.coef_
    weights = np.atleast_2d(as_matrix(coef))
    intercept = np.zeros(len(weights)) + np.ravel(final.intercept_)
    if hasattr(final, "_x_mean"):  # partial least squares centres the rows before weighing them
        intercept -= weights @ final._x_mean
    return Linear(weights, intercept)


def _side_by_side(estimators: list[Any]) -> Linear | None:
    parts = [part for each in estimators if (part := read_linear(each))]
    if len(parts) < len(estimators):
        return None
    return Linear(
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.intercept for part in parts]),
    )
