"""Models that hold others. Those that combine several are read in `libraries.sklearn.ensembles`."""

from collections.abc import Collection, Sequence
from copy import copy
from inspect import ismethod
from typing import Any

from whybox.core.containers import kinds_of
from whybox.models.libraries import KNOWN, hook

SCALES = {"predict": "prediction", "predict_proba": "probability", "decision_function": "margin"}
# The attribute in which each wrapper keeps the models to which it hands its rows as they are.
HOLDERS = {
    "_BaseVoting": "estimators_",
    "_BaseStacking": "estimators_",
    "_MultiOutputEstimator": "estimators_",
    "OneVsRestClassifier": "estimators_",
    "OneVsOneClassifier": "estimators_",
    "BaseWeightBoosting": "estimators_",
    "BaseThresholdClassifier": "estimator_",
    "FixedThresholdClassifier": "estimator",  # around a fitted model, it needs no fit of its own
    "RANSACRegressor": "estimator_",
    "SelfTrainingClassifier": "estimator_",
    "TransformedTargetRegressor": "regressor_",
}


def unwrap(model: Any) -> tuple[tuple[Any, ...], Any]:
    """A model's steps and its final estimator, through all that only passes calls on."""
    if own_method(model) or not (chain := hook(model, "inner")(model)):
        return (), model
    steps, final = unwrap(chain[-1])
    return (*chain[:-1], *steps), final


def owner(model: Any) -> Any:
    """The model whose method this is, or else the model itself."""
    return model.__self__ if ismethod(model) else model


def members(model: Any) -> list[Any]:
    """The fitted models to which a wrapper hands its rows as they are; none for any other."""
    kinds = kinds_of(model)
    if isinstance(model, list | tuple):
        return list(model)
    if "CalibratedClassifierCV" in kinds:
        return [fold.estimator for fold in getattr(model, "calibrated_classifiers_", ())]
    for kind, attribute in HOLDERS.items():
        if kind in kinds and (held := getattr(model, attribute, None)) is not None:
            return list(held) if isinstance(held, list) else [held]
    return []


def own_method(thing: Any, methods: Collection[str] = SCALES) -> str | None:
    """The first of these methods that the caller's own class defines, if any."""
    for cls in type(thing).__mro__:
        if cls.__module__.partition(".")[0] in KNOWN | {"imblearn"}:
            continue
        if changed := vars(cls).keys() & methods:
            return min(changed)
    return min(getattr(thing, "__dict__", {}).keys() & methods, default=None)


def transformed(steps: Sequence[Any], rows: Any) -> Any:
    """It leaves `rows` alone, though a step may write to its input."""
    rows = copy(rows) if steps else rows
    for step in steps:
        rows = step.transform(rows)
    return rows
