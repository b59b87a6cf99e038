"""What the scores of each of LightGBM's objectives mean."""

from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.boosting import LOG_LINKS, Objective, all_classes, softplus
from whybox.models.calls import classes_of
from whybox.models.links import exp, logistic, softmax


def booster_of(model: Any) -> Any:
    return getattr(model, "booster_", model)


def objective_of(final: Any, line: str) -> Objective:
    """`line` is the dump's, such as "binary sigmoid:1". A custom objective has none."""
    name, *words = line.split(" ")
    slope = float(line.partition("sigmoid:")[2] or 1)
    classes = classes_of(final)
    if classes or name.startswith(("binary", "multiclass")):
        classes = all_classes(classes, booster_of(final).num_model_per_iteration())
    if name == "multiclass":
        return Objective({"margin": None, "probability": softmax}, classes)
    if name == "multiclassova" or slope != 1:
        return Objective({"margin": None, "probability": partial(_sigmoid, slope)}, classes)
    if name in ("binary", "cross_entropy"):
        response = "probability" if classes else "prediction"
        return Objective({"log_odds": None, response: logistic}, classes)
    if classes:  # its predict_proba gives no probabilities
        return Objective({"margin": None}, classes)
    if LOG_LINKS.search(name):
        return Objective({"log": None, "prediction": exp})
    if name == "cross_entropy_lambda" or "sqrt" in words:
        return Objective({"prediction": _square if words else softplus, "margin": None})
    return Objective({"prediction": None})


def _sigmoid(slope: float, margins: Floats) -> Floats:
    return logistic(slope * margins)


def _square(margins: Floats) -> Floats:
    return margins * np.abs(margins)
