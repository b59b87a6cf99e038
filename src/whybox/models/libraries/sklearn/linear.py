"""Linear models and GLMs: the term of column j is wⱼ xⱼ, on the scale of the linear predictor."""

from typing import Any

import numpy as np

from whybox.models.form import Form, refusal
from whybox.models.libraries.sklearn.scales import has_log_link
from whybox.models.links import exp, probabilities
from whybox.models.terms import Linear, as_matrix


def read_linear(final: Any) -> Linear | None:
    """The weights of any estimator that has them."""
    if not (hasattr(final, "coef_") and hasattr(final, "intercept_")):
        return None
    coef = final.coef_.toarray() if hasattr(final.coef_, "toarray") else final.coef_
    weights = np.atleast_2d(as_matrix(coef))
    intercept = np.zeros(len(weights)) + np.ravel(final.intercept_)
    if hasattr(final, "_x_mean"):  # partial least squares centres the rows before weighing them
        intercept -= weights @ final._x_mean
    return Linear(weights, intercept)


def linked(margins: Form, final: Any, scale: str) -> Form:
    """From the margins of a linear model, or of naive Bayes, to one of its scales."""
    if scale == "prediction" and hasattr(final, "classes_"):
        raise refusal("A predicted class is no sum of terms", "Explain its probability instead")
    if scale == "prediction" and has_log_link(final):
        return margins.then(exp)
    return margins.then(probabilities if scale == "probability" else None)
