"""CatBoost."""

from functools import partial
from typing import Any

import numpy as np

from whybox.models.boosting import Linked
from whybox.models.calls import Calls
from whybox.models.form import Form
from whybox.models.libraries.catboost.files import expected, load, width
from whybox.models.libraries.catboost.objectives import objective_of, seen_classes
from whybox.models.libraries.catboost.trees import parse

__all__ = ["calls", "expected", "load", "read", "stamp", "width"]


def calls(final: Any, inputs: Any) -> Calls:
    objective, kind = objective_of(final)
    if not kind:
        return objective.calls(final.predict, None)
    both = [partial(final.predict, prediction_type=each) for each in ("RawFormulaVal", kind)]
    if seen := seen_classes(final):
        return objective.calls(Linked(both[0], partial(np.take, indices=seen, axis=1)), None)
    return objective.calls(*both)


def stamp(model: Any) -> Any:
    return model.tree_count_, model.get_scale_and_bias()


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)
