"""The results of statsmodels' linear models and GLMs, fitted on columns or through a formula."""

import re
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.containers import kinds_of
from whybox.core.errors import ModelError, listed
from whybox.models.calls import Call, Calls
from whybox.models.encoding import as_table
from whybox.models.form import Form, refusal
from whybox.models.links import Link, exp
from whybox.models.products import Factor, Product, Products
from whybox.models.sources import from_lists
from whybox.models.terms import Linear

CODE = attrgetter("code")  # patsy's own order of factors differs from process to process
COUNTS = {"Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"}


def calls(results: Any, inputs: Any) -> Calls:
    links = _links(results.model)
    if not links:
        return Calls({}, bare=results.predict)
    linear = results.predict if len(links) == 1 else partial(results.predict, which="linear")
    by_scale: dict[str, Call] = {s: results.predict if links[s] else linear for s in links}
    return Calls(by_scale, (0, 1) if "probability" in links else None)


def names(results: Any) -> Sequence[str] | None:
    """A formula picks its own columns by name. An array's are given names such as x1."""
    model = getattr(results, "model", None)
    if model is None or hasattr(model, "formula") or model.exog_names is None:
        return None
    if isinstance(given := model.data.orig_exog, pd.DataFrame):
        return list(given)
    known = model.exog_names[: len(model.exog_names) - getattr(model, "k_extra", 0)]
    made_up = all(re.fullmatch(r"x\d+|const", str(name)) for name in known)
    return known if given is None and not made_up else None  # the data was removed to save it


def read(results: Any, scale: str, inputs: Any) -> Form:
    model, links = results.model, _links(results.model)
    if not links:
        raise refusal(f"{type(model).__name__} is neither a linear model nor a GLM")
    weights = np.asarray(results.params, np.float64)
    if hasattr(model, "formula"):
        form = _formula(model, weights, as_table(inputs).columns)
    else:
        width = inputs.shape[1]
        form = Form.additive(Linear(weights[None, :width], np.zeros(1)), width)
    return form.then(links.get(scale))


def _links(model: Any) -> dict[str, Link | None]:
    """From the linear predictor to each scale, the model's own first; none for other models."""
    kinds = kinds_of(model)
    if kinds & {"RegressionModel", "RLM", "MixedLM"}:
        return {"prediction": None}
    if type(model).__name__ in COUNTS:
        return {"log": None, "prediction": exp}
    if type(model).__name__ not in ("GLM", "GEE", "Logit", "Probit"):
        return {}
    link = model.family.link if kinds & {"GLM"} else model.link
    name = type(link).__name__.lower()
    if "BinaryModel" in kinds or "Binomial" in kinds_of(model.family):
        return {"log_odds" if name == "logit" else "margin": None, "probability": link.inverse}
    if name == "identity":
        return {"prediction": None}
    return {"log": None, "prediction": exp} if name == "log" else {"prediction": link.inverse}


def _formula(model: Any, weights: Any, columns: pd.Index) -> Form:
    design = _design(model.data)
    if "DesignInfo" not in kinds_of(design):
        raise refusal("Only formulas that patsy has parsed are read", "Fit it with that engine")
    factors, terms, intercept, start = sorted(design.factor_infos, key=CODE), [], np.zeros(1), 0
    for part in (part for parts in design.term_codings.values() for part in parts):
        codings = [part.contrast_matrices.get(factor) for factor in part.factors]
        matrices = [
            np.eye(design.factor_infos[factor].num_columns) if coding is None else coding.matrix
            for factor, coding in zip(part.factors, codings, strict=True)
        ]
        own, start = weights[start : start + part.num_columns], start + part.num_columns
        # In patsy's columns the first factor runs fastest. Contrasts become a weight a level.
        table = own.reshape(*(matrix.shape[1] for matrix in matrices), 1, order="F")
        for axis, matrix in enumerate(matrices):
            table = np.moveaxis(np.tensordot(matrix, table, (1, axis)), 0, axis)
        if places := tuple(map(factors.index, part.factors)):
            terms.append(Product(places, table, places))
        else:
            intercept = table
    used = [np.flatnonzero([_uses(factor.code, name) for name in columns]) for factor in factors]
    products = Products(partial(_factors, model.data), tuple(terms), intercept)
    return Form.additive(products, from_lists(used, len(columns)))


def _uses(code: str, column: Any) -> bool:
    """Whether a factor's code has the name, other than as a function or a keyword."""
    return bool(re.search(rf"(?<!\w){re.escape(str(column))}(?!\w|\s*\(|\s*=[^=])", code))


def _design(data: Any) -> Any:
    return getattr(data, "design_info", None) or data.model_spec


def _factors(data: Any, inputs: Any) -> list[Factor]:
    design, rows, found = _design(data), as_table(inputs), []
    for factor in sorted(design.factor_infos, key=CODE):
        info = design.factor_infos[factor]
        cells = factor.eval(info.state, rows)
        if info.type == "numerical":
            found.append(np.asarray(cells, np.float64).reshape(len(rows), -1))
        else:
            levels = cells.data if "_CategoricalBox" in kinds_of(cells) else cells
            found.append(codes := pd.Index(info.categories).get_indexer(levels))
            if codes.min() < 0:
                unknown = listed(pd.unique(np.asarray(levels)[codes < 0]).tolist())
                raise ModelError(
                    f"The formula's {factor.code} has no level {unknown}. Leave out those rows."
                )
    return found
