"""What the scores of each of XGBoost's objectives mean."""

from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.boosting import LOG_LINKS, Objective, all_classes, softplus
from whybox.models.calls import classes_of
from whybox.models.links import exp, logistic, softmax

LEAST = 1e-6  # XGBoost keeps an intercept this far from 0 and 1, and expectiles this far apart


def booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def version() -> tuple[int, ...]:
    from xgboost import __version__

    return tuple(int(part) for part in __version__.split(".")[:2])


def objective_of(final: Any, learner: dict[str, Any]) -> Objective:
    """`learner` is from the model's dump or its configuration."""
    name, sizes = learner["objective"]["name"], learner["learner_model_param"]
    several, is_classifier = int(sizes["num_target"]) > 1, hasattr(final, "predict_proba")
    classes = None
    if (is_classifier or name.startswith(("binary", "multi"))) and not several:
        classes = all_classes(classes_of(final), int(sizes["num_class"]))
    if name.startswith("multi"):
        return Objective({"margin": None, "probability": softmax}, classes)
    if name == "binary:hinge":
        return Objective({"margin": None, "probability": _step}, classes)
    if name == "binary:logitraw" and not is_classifier:
        return Objective({"log_odds": None, "probability": logistic, "prediction": None}, classes)
    if "logi" in name:
        # reg:logistic predicts a share of anything, which is no class.
        response = "probability" if is_classifier or name.startswith("binary") else "prediction"
        return Objective({"log_odds": None, response: logistic}, classes)
    if is_classifier:
        return Objective({"margin": None}, classes)
    if LOG_LINKS.search(name):
        return Objective({"log": None, "prediction": exp})
    if several and name == "reg:expectileerror":
        return Objective({"prediction": _expectiles, "margin": None})
    if several and name == "reg:quantileerror" and version() >= (3, 3):
        return Objective({"prediction": np.sort, "margin": None})
    return Objective({"prediction": None})


def intercept(learner: dict[str, Any]) -> Floats:
    """As a margin. It is stored on the scale of the prediction."""
    name, sizes = learner["objective"]["name"], learner["learner_model_param"]
    stored = np.array(sizes["base_score"].strip("[]").split(","), np.float32)
    with np.errstate(all="ignore"):  # what is not finite is refused later
        if name.endswith(":logistic"):
            stored = -np.log(1 / stored.clip(LEAST, 1 - LEAST) - 1)
        elif LOG_LINKS.search(name):
            stored = np.log(stored)
        elif name == "reg:expectileerror":
            stored[1:] = np.log(np.expm1((np.diff(stored) - LEAST).clip(LEAST), dtype=float))
    return np.broadcast_to(stored, max(int(sizes["num_class"]), int(sizes["num_target"])))


def _step(margins: Floats) -> Floats:
    return (margins > 0).astype(np.float64)


def _expectiles(margins: Floats) -> Floats:
    """The margins after the first are gaps, so that the expectiles never cross."""
    return np.hstack([margins[:, :1], softplus(margins[:, 1:]) + LEAST]).cumsum(axis=1)
