"""The scales of an estimator that follows scikit-learn's conventions."""

from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.calls import Call, Calls, classes_of


def calls(final: Any, sample: Any) -> Calls:
    classes = classes_of(final)
    calls: dict[str, Call] = {}
    asked = 0
    if margin := _margin_of(final, classes):
        scale = "margin"
        if classes and len(classes) == 2 and hasattr(final, "predict_proba"):
            # Only some classifiers' margins are log-odds, and none says so.
            margins = np.ravel(margin(sample))
            expected = (1 + np.tanh(margins / 2)) / 2
            asked = 2 * len(margins)
            if np.allclose(final.predict_proba(sample)[:, 1], expected, rtol=1e-5, atol=1e-7):
                scale = "log_odds"
        calls[scale] = margin
    if has_log_link(final):
        calls["log"] = partial(_log_prediction, final)
    if hasattr(final, "predict_proba"):
        calls["probability"] = final.predict_proba
    if hasattr(final, "predict"):
        calls["prediction"] = partial(_votes, final, classes) if classes else final.predict
    return Calls(calls, classes, asked)


def _margin_of(final: Any, classes: tuple[Any, ...] | None) -> Call | None:
    if hasattr(final, "predict_joint_log_proba"):
        return partial(_bayes_margin, final)
    by_pair = getattr(final, "decision_function_shape", "") == "ovo" and len(classes or ()) > 2
    return None if by_pair else getattr(final, "decision_function", None)


def _bayes_margin(final: Any, inputs: Any) -> Floats:
    joint = final.predict_joint_log_proba(inputs)
    return joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint


def has_log_link(final: Any) -> bool:
    name = type(final).__name__
    if name == "TweedieRegressor":
        return final.link == "log" or (final.link == "auto" and final.power > 0)
    if name == "HistGradientBoostingRegressor":
        return final.loss in ("poisson", "gamma")
    return name in ("PoissonRegressor", "GammaRegressor")


def _log_prediction(final: Any, inputs: Any) -> Floats:
    return np.log(final.predict(inputs))


def _votes(final: Any, classes: tuple[Any, ...], inputs: Any) -> Floats:
    """Predicted labels as scores: 1 for the class chosen, 0 for the others."""
    return (np.ravel(final.predict(inputs))[:, None] == np.array(classes)).astype(np.float64)
