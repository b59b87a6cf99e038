"""The difference between two models' explanations of the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.errors import InputError
from whybox.report.text import as_text
from whybox.results.explanation import Explanation

TOLERANCE = 0.1  # of a row's differences, for their sampling error
TOO_CLOSE = "The models differ too little here for the sampling error. Lower the tolerance of both."
UNKNOWN = "The error of this difference cannot be known. Explain both by exact or sampled values."


def difference(first: Explanation, second: Explanation) -> Explanation:
    """Shapley values are linear in the model, so these are the values of first − second."""
    _check(first, second)
    names = list(dict.fromkeys(first.feature_names + second.feature_names))

    def widened(e: Explanation, array: Any) -> Any:
        """A feature that a model does not take has no effect on it."""
        whole = np.zeros((len(e), len(names), *array.shape[2:]))
        whole[:, pd.Index(names).get_indexer(e.feature_names)] = array
        return whole

    values = widened(first, first.values) - widened(second, second.values)
    exact = first.record.exact and second.record.exact
    errors, figures, doubts = None, {}, np.full(len(first), UNKNOWN, object)
    if first.std_errors is not None and second.std_errors is not None:
        errors = np.hypot(widened(first, first.std_errors), widened(second, second.std_errors))
        noise, size = (np.sqrt((a**2).sum(axis=tuple(range(1, a.ndim)))) for a in (errors, values))
        doubts = np.where(noise > TOLERANCE * size, TOO_CLOSE, "").astype(object)
        figures = {"estimated_error": noise / np.maximum(size, noise * 1e-9 + 1e-300)}
    for e in (second, first):
        doubts = np.where(e.reliable, doubts, e.doubts)
    a, b = first.record, second.record
    titles = dict.fromkeys([a.declaration.title, b.declaration.title])
    record = replace(
        a,
        declaration=replace(a.declaration, title=" minus ".join(titles)),
        model=f"{a.model or 'a log'} minus {b.model or 'a log'}",
        groups={**a.groups, **b.groups},
        options={},
        exact=exact,
        against="the second model",
        notes=list(dict.fromkeys(a.notes + b.notes)),
    )
    added = second.data.loc[:, ~second.data.columns.isin(first.data.columns)]
    return replace(
        first,
        values=values,
        base_values=first.base_values - second.base_values,
        predictions=first.predictions - second.predictions,
        std_errors=errors,
        doubts=doubts,
        feature_names=names,
        data=pd.concat([first.data, added], axis=1),
        model_rows=first.model_rows + second.model_rows,
        record=record,
        diagnostics={} if exact else {"tolerance": TOLERANCE},
        row_diagnostics={} if exact else figures,
        interactions=None,
    )


def _check(first: Explanation, second: Explanation) -> None:
    if not first.index.equals(second.index):
        raise InputError("The explanations are of different rows. Explain the same, in one order.")
    for name in first.data.columns.intersection(second.data.columns):
        a, b = first.data[name], second.data[name]
        if not (a.equals(b) or as_text(a).equals(as_text(b))):  # the types may differ
            raise InputError(
                f"The explanations differ in the column {name!r}. Explain the same rows."
            )
    if not np.array_equal(first.targets, second.targets):  # type: ignore[arg-type]
        raise InputError("The explanations are of different classes. Give both the same target=.")
    shared, both = set(first.data) & set(second.data), (first, second)
    must_agree: dict[str, list[Any]] = {
        "output=, such as 'probability'": [e.describe_output() for e in both],
        "background": [e.record.compared_with for e in both],
        "kind of method": [(e.record.declaration.claim, e.record.declaration.slopes) for e in both],
        "groups": [{k: v for k, v in e.record.groups.items() if shared & set(v)} for e in both],
    }
    for remedy, (ours, theirs) in must_agree.items():
        if ours != theirs:
            raise InputError(
                f"The explanations do not compare: one has {ours}, and the other {theirs}. Give "
                f"both the same {remedy}."
            )
