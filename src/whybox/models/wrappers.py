"""Models that hold others. Those that combine several are read in `ensembles`."""

from collections.abc import Sequence
from typing import Any

from whybox.core.containers import kinds_of, library_of
from whybox.models.libraries import KNOWN

PREDICTORS = ("predict", "predict_proba", "decision_function")


def unwrap(model: Any) -> tuple[tuple[Any, ...], Any]:
    """A model's steps and its final estimator, through all that only passes calls on."""
    if "sklearn" not in library_of(model) or own_method(model):
        return (), model
    kinds = kinds_of(model)
    if "FrozenEstimator" in kinds:
        return unwrap(model.estimator)
    if "BaseSearchCV" in kinds and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if "Pipeline" not in kinds:
        return (), model
    *before, last = (step for _, step in model.steps)
    inner, final = unwrap(last)
    # "passthrough" and resamplers do nothing at prediction time.
    return (*(step for step in before if hasattr(step, "transform")), *inner), final


def members(model: Any) -> list[Any]:
    """The fitted models to which a wrapper hands its rows as they are; none for any other."""
    kinds = kinds_of(model)
    if "CalibratedClassifierCV" in kinds:
        return [fold.estimator for fold in getattr(model, "calibrated_classifiers_", ())]
    for kind, attribute in HOLDERS.items():
        if kind in kinds and (held := getattr(model, attribute, None)) is not None:
            return list(held) if isinstance(held, list) else [held]
    return []


HOLDERS = {
    "_BaseVoting": "estimators_",
    "_BaseStacking": "estimators_",
    "_MultiOutputEstimator": "estimators_",
    "OneVsRestClassifier": "estimators_",
    "OneVsOneClassifier": "estimators_",
    "BaseWeightBoosting": "estimators_",
    "BaseThresholdClassifier": "estimator_",
    "RANSACRegressor": "estimator_",
    "SelfTrainingClassifier": "estimator_",
    "TransformedTargetRegressor": "regressor_",
}


def own_method(model: Any) -> str | None:
    """The way of predicting that the caller's subclass has changed, if any."""
    for cls in type(model).__mro__:
        if cls.__module__.partition(".")[0] in KNOWN | {"imblearn"}:
            continue
        if changed := vars(cls).keys() & PREDICTORS:
            return min(changed)
    return min(getattr(model, "__dict__", {}).keys() & PREDICTORS, default=None)


def transformed(steps: Sequence[Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return rows
