"""XGBoost."""

import json
from functools import partial
from typing import Any

from whybox.core.arrays import Floats
from whybox.models.calls import Calls
from whybox.models.form import Form
from whybox.models.libraries.xgboost.files import expected, load, width
from whybox.models.libraries.xgboost.objectives import booster_of, objective_of
from whybox.models.libraries.xgboost.trees import parse

__all__ = ["calls", "expected", "load", "read", "stamp", "width"]


def calls(final: Any, inputs: Any) -> Calls:
    booster = booster_of(final)
    learner = json.loads(booster.save_config())["learner"]
    objective, name = objective_of(final, learner), learner["objective"]["name"]
    if final is booster:
        raw, response = partial(_predict, final, True), partial(_predict, final, False)
    else:
        raw = partial(final.predict, output_margin=True)
        response = getattr(final, "predict_proba", final.predict)
        if list(objective.links) == ["prediction"] and not hasattr(final, "predict_proba"):
            raw = final.predict  # which a subclass may have changed
    is_other = name in ("multi:softmax", "binary:logitraw", "binary:hinge")  # labels, or margins
    return objective.calls(raw, None if is_other or objective.outgrows(final) else response)


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)


def stamp(model: Any) -> Any:
    booster = booster_of(model)
    return id(booster), booster.num_boosted_rounds(), booster.attr("best_iteration")


def _predict(booster: Any, margin: bool, inputs: Any) -> Floats:
    import xgboost

    rows = xgboost.DMatrix(inputs, enable_categorical=True)
    rows.feature_names = booster.feature_names  # the columns are aligned already
    return booster.predict(rows, output_margin=margin)
