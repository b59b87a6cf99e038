"""How each library's models are called, and on which scales."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.containers import library_of

Call = Callable[[Any], Any]
LOG_LINKS = re.compile("poisson|gamma|tweedie|cox|aft", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    """The scales on which a model can be called. The first is its own."""

    calls: dict[str, Call]
    classes: tuple[Any, ...] | None


def offer_of(final: Any, sample: Any) -> tuple[Offer, int]:
    """What an estimator or booster offers, and how many rows of `sample` it took to find out."""
    libraries = library_of(final)
    for library, read in (("xgboost", _xgboost), ("lightgbm", _lightgbm), ("catboost", _catboost)):
        if library in libraries:
            return read(final), 0
    return _estimator(final, sample)


def fitted_names(model: Any) -> list[Hashable] | None:
    """The columns that a model was fitted on, unless the library only numbered them."""
    if "lightgbm" in library_of(model) and hasattr(model, "feature_name"):
        names = model.feature_name()
    else:
        known = ("feature_names_in_", "feature_names_", "feature_names")
        found = (getattr(model, attribute, None) for attribute in known)
        names = next((names for names in found if names is not None), [])
    numbered = all(name in (f"Column_{j}", str(j)) for j, name in enumerate(names))
    return None if numbered else [str(name) for name in names]


def classes_of(model: Any) -> tuple[Any, ...] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or len(classes) == 0 or np.ndim(classes[0]):
        return None
    return tuple(np.asarray(classes).tolist())


def _booster_offer(scale: str, margin: Call, response: Call, classes: Any) -> Offer:
    if scale == "prediction":
        return Offer({scale: response}, None)
    return Offer({scale: margin, "probability" if classes else "prediction": response}, classes)


def _xgboost(final: Any) -> Offer:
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
    return _booster_offer(scale, margin, response, classes)


def _call_xgboost(booster: Any, margin: bool, inputs: Any) -> Floats:
    import xgboost

    rows = xgboost.DMatrix(inputs, enable_categorical=True)
    rows.feature_names = booster.feature_names  # the columns are aligned already
    return booster.predict(rows, output_margin=margin)


def _probabilities(margin: Call, inputs: Any) -> Floats:
    from scipy.special import expit, softmax

    margins = margin(inputs).astype(np.float64)
    return expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)


def _lightgbm(final: Any) -> Offer:
    booster = getattr(final, "booster_", final)
    header = booster.model_to_string(num_iteration=1).partition("feature_names=")[0]
    objective = header.partition("objective=")[2].partition("\n")[0]
    count = booster.num_model_per_iteration()
    classes = classes_of(final)
    if objective.startswith(("binary", "multiclass")):
        classes = classes or tuple(range(max(count, 2)))
    if objective in ("binary sigmoid:1", "cross_entropy"):
        scale = "log_odds"
    else:
        scale = "margin" if classes else "log" if LOG_LINKS.search(objective) else "prediction"
    # A forest's raw score is the sum of its trees, though it predicts from their mean.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    margin = partial(_lightgbm_margin, final, rounds if "average_output" in header else 1)
    return _booster_offer(scale, margin, getattr(final, "predict_proba", final.predict), classes)


def _lightgbm_margin(final: Any, divisor: int, inputs: Any) -> Floats:
    return final.predict(inputs, raw_score=True) / divisor


def _catboost(final: Any) -> Offer:
    if type(final).__name__ == "CatBoostRanker":
        return Offer({"prediction": final.predict}, None)
    # A sum of models has no settings of its own.
    settings = json.loads(dict(final.get_metadata()).get("params", "{}"))
    loss = settings.get("loss_function", {}).get("type", "")
    classes = classes_of(final)
    margin = partial(final.predict, prediction_type="RawFormulaVal")
    if loss in ("Logloss", "CrossEntropy"):
        scale, classes = "log_odds", classes or (0, 1)
    else:
        scale = "margin" if classes else "log" if LOG_LINKS.search(loss) else "prediction"
    kind = "Probability" if classes else "Exponent" if scale == "log" else "RawFormulaVal"
    return _booster_offer(scale, margin, partial(final.predict, prediction_type=kind), classes)


def _estimator(final: Any, sample: Any) -> tuple[Offer, int]:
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
    if _has_log_link(final):
        calls["log"] = partial(_log_prediction, final)
    if hasattr(final, "predict_proba"):
        calls["probability"] = final.predict_proba
    if hasattr(final, "predict"):
        calls["prediction"] = partial(_votes, final, classes) if classes else final.predict
    return Offer(calls, classes), asked


def _margin_of(final: Any, classes: tuple[Any, ...] | None) -> Call | None:
    if hasattr(final, "predict_joint_log_proba"):
        return partial(_bayes_margin, final)
    by_pair = getattr(final, "decision_function_shape", "") == "ovo" and len(classes or ()) > 2
    return None if by_pair else getattr(final, "decision_function", None)


def _bayes_margin(final: Any, inputs: Any) -> Floats:
    joint = final.predict_joint_log_proba(inputs)
    return joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint


def _has_log_link(final: Any) -> bool:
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
