"""InterpretML's explainable boosting machines: a table for each feature, pair or larger set."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from whybox.models.form import Form, refusal
from whybox.models.links import exp, probabilities
from whybox.models.products import Factor, Product, Products
from whybox.models.sources import one_each

LINKS = {"identity": None, "log": exp, "logit": probabilities, "mlogit": probabilities}


def names(model: Any) -> list[str] | None:
    """It makes up names for the columns of an array."""
    known = getattr(model, "feature_names_in_", [])
    return None if all(name == f"feature_{j:04}" for j, name in enumerate(known)) else known


def read(final: Any, scale: str, inputs: Any) -> Form:
    name, link = type(final).__name__, getattr(final, "link_", None)
    if link not in LINKS or (scale == "prediction" and hasattr(final, "classes_")):
        raise refusal(f"The {scale} of this {name} is no known function of its terms")
    intercept, terms, first = np.ravel(final.intercept_), [], 0
    for features, scores in zip(final.term_features_, final.term_scores_, strict=True):
        factors, first = tuple(range(first, first + len(features))), first + len(features)
        terms.append(Product(factors, scores.reshape(*scores.shape[: len(features)], -1), factors))
    # A copy whose tables hold the numbers of their cells shows where the model puts each row.
    numbering, shapes = copy(final), [term.table.shape[:-1] for term in terms]
    numbering.term_scores_ = [
        np.arange(np.prod(shape), dtype=float).reshape(shape) for shape in shapes
    ]
    numbering.intercept_ = 0.0
    products = Products(partial(_bins, numbering), tuple(terms), intercept)
    form = Form.additive(products, one_each(np.concatenate(final.term_features_), inputs.shape[1]))
    return form.then(LINKS[link] if scale in ("probability", "prediction") else None)


def _bins(numbering: Any, inputs: Any) -> list[Factor]:
    cells = zip(numbering.eval_terms(inputs).T.astype(np.intp), numbering.term_scores_, strict=True)
    return [bins for cell, table in cells for bins in np.unravel_index(cell, table.shape)]
