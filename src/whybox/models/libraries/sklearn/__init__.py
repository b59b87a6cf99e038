"""scikit-learn, and any model that follows its conventions."""

from collections.abc import Sequence
from typing import Any

from whybox.models.form import Form, refusal
from whybox.models.libraries.sklearn.bayes import read_bayes
from whybox.models.libraries.sklearn.columns import expected, stamp, width
from whybox.models.libraries.sklearn.linear import read_linear
from whybox.models.libraries.sklearn.scales import calls, has_log_link
from whybox.models.libraries.sklearn.trees import parse
from whybox.models.links import exp, probabilities

__all__ = ["calls", "expected", "names", "read", "stamp", "width"]


def names(model: Any) -> Sequence[str] | None:
    known = ("feature_names_in_", "feature_names_", "feature_names")
    found = (getattr(model, attribute, None) for attribute in known)
    return next((names for names in found if names is not None), None)


def read(final: Any, scale: str, inputs: Any) -> Form:
    columns = read_bayes(final) or read_linear(final)
    if columns is None:
        return parse(final).form(scale, type(final).__name__)
    form = Form.additive(columns, int(final.n_features_in_))
    if scale == "prediction" and hasattr(final, "classes_"):
        raise refusal("Its predicted class is no sum of terms")
    if scale == "prediction" and has_log_link(final):
        return form.then(exp)
    return form.then(probabilities if scale == "probability" else None)
