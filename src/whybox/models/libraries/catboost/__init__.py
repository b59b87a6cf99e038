"""CatBoost."""

from functools import partial
from typing import Any

from whybox.models.calls import Calls
from whybox.models.form import Form
from whybox.models.libraries.catboost.files import expected, load, width
from whybox.models.libraries.catboost.objectives import objective_of
from whybox.models.libraries.catboost.trees import parse

__all__ = ["calls", "expected", "load", "read", "stamp", "width"]


def calls(final: Any, inputs: Any) -> Calls:
    objective, kind = objective_of(final)
    if not kind:
        return objective.calls(final.predict, None)
    raw, response = (partial(final.predict, prediction_type=k) for k in ("RawFormulaVal", kind))
    return objective.calls(raw, response)


def stamp(model: Any) -> Any:
    return model.tree_count_, model.get_scale_and_bias()


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)
