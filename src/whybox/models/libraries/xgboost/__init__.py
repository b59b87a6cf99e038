"""XGBoost."""

import json
from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.boosting import LOG_LINKS, booster_calls
from whybox.models.calls import Call, Calls, classes_of
from whybox.models.form import Form
from whybox.models.libraries.xgboost.trees import parse


def calls(final: Any, inputs: Any) -> Calls:
    wrapped = hasattr(final, "get_booster")
    learner = json.loads((final.get_booster() if wrapped else final).save_config())["learner"]
    objective = learner["objective"]["name"]
    count = int(learner["learner_model_param"]["num_class"])
    several = int(learner["learner_model_param"]["num_target"]) > 1
    classifies = objective.startswith(("binary", "multi")) and not several
    classes = (classes_of(final) or tuple(range(max(count, 2)))) if classifies else None
    if "logi" in objective:
        scale = "log_odds"
    else:
        scale = "margin" if classes else "log" if LOG_LINKS.search(objective) else "prediction"
    if wrapped:
        margin = partial(final.predict, output_margin=True)
        response = getattr(final, "predict_proba", final.predict)
    else:
        margin, response = partial(_call_xgboost, final, True), partial(_call_xgboost, final, False)
    if objective in ("multi:softmax", "binary:logitraw"):  # these predict no probabilities
        response = partial(_probabilities, margin)
    return booster_calls(scale, margin, response, classes)


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)


def _call_xgboost(booster: Any, margin: bool, inputs: Any) -> Floats:
    import xgboost

    rows = xgboost.DMatrix(inputs, enable_categorical=True)
    rows.feature_names = booster.feature_names  # the columns are aligned already
    return booster.predict(rows, output_margin=margin)


def _probabilities(margin: Call, inputs: Any) -> Floats:
    from scipy.special import expit, softmax

    margins = margin(inputs).astype(np.float64)
    return expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)
