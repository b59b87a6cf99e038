"""What the scores of each of CatBoost's losses mean."""

import json
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.boosting import Objective, all_classes
from whybox.models.calls import classes_of
from whybox.models.links import exp, logistic, probabilities


def objective_of(final: Any) -> tuple[Objective, str]:
    """Also the `prediction_type` for which CatBoost applies the link."""
    info = final.get_metadata()
    # A sum of models may have no settings.
    settings = json.loads(info["params"]) if "params" in info else {}
    loss, classes = settings.get("loss_function", {}).get("type", ""), classes_of(final)
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        return Objective({"log_odds": None, "probability": logistic}), "Probability"
    if loss in ("Logloss", "CrossEntropy", "Focal"):
        classes = all_classes(classes, 2)
        return Objective({"log_odds": None, "probability": logistic}, classes), "Probability"
    if classes:
        classes = tuple(classes[place] for place in seen_classes(final) or range(len(classes)))
        link = logistic if loss == "MultiClassOneVsAll" else probabilities
        return Objective({"margin": None, "probability": link}, classes), "Probability"
    if loss in ("Poisson", "Tweedie"):
        return Objective({"log": None, "prediction": exp}), "Exponent"
    if loss == "RMSEWithUncertainty":
        return Objective({"margin": None, "prediction": _with_variance}), loss
    # The survival losses predict a logarithm: of the relative hazard, or of the time.
    scales = ("prediction", "log") if loss in ("Cox", "SurvivalAft") else ("prediction",)
    return Objective(dict.fromkeys(scales)), ""


def seen_classes(final: Any) -> list[int] | None:
    """Their places, if training met only some of the declared classes. The rest score -inf."""
    info = final.get_metadata()
    seen = json.loads(info["class_params"])["class_to_label"] if "class_params" in info else []
    return [int(place) for place in seen] if 0 < len(seen) < len(final.classes_) else None


def _with_variance(margins: Floats) -> Floats:
    """The second margin is the logarithm of the standard deviation."""
    return np.column_stack([margins[:, 0], np.exp(2 * margins[:, 1])])
