"""Linear models and GLMs: the term of column j is wⱼ xⱼ, on the scale of the linear predictor."""

from typing import Any

import numpy as np

from whybox.core.containers import kinds_of
from whybox.models.form import Form, refusal
from whybox.models.libraries.sklearn.scales import has_log_link
from whybox.models.links import exp, logistic, normalised, probabilities
from whybox.models.terms import Linear, as_matrix

LOGISTIC = {"LogisticRegression", "LinearDiscriminantAnalysis", "_BaseNB"}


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
    if scale != "probability":
        return margins
    # Other links, such as the modified Huber loss's, can pass for the logistic one in most rows.
    if not (kinds_of(final) & LOGISTIC or getattr(final, "loss", "") == "log_loss"):
        raise refusal(f"The probability of this {type(final).__name__} is not logistic")
    settings = {getattr(final, name, "") for name in ("loss", "solver", "multi_class")}
    if margins.width > 1 and settings & {"log_loss", "liblinear", "ovr"}:  # one against the rest
        return margins.then(logistic).then(normalised)
    return margins.then(probabilities)
