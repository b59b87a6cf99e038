"""LightGBM."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from whybox.core.arrays import Floats
from whybox.core.containers import kinds_of
from whybox.models.calls import Calls
from whybox.models.form import Form
from whybox.models.libraries.lightgbm.files import expected, header_of, load, width
from whybox.models.libraries.lightgbm.objectives import booster_of, objective_of
from whybox.models.libraries.lightgbm.trees import parse, rounds_of

__all__ = ["calls", "expected", "load", "names", "read", "stamp", "width"]


def calls(final: Any, inputs: Any) -> Calls:
    booster = booster_of(final)
    header = header_of(booster)
    objective = objective_of(final, header.get("objective", ""))
    response = getattr(final, "predict_proba", final.predict)
    # A forest's raw score is the sum of its trees, though it predicts from their mean.
    raw = partial(_margin, final, rounds_of(booster) if "average_output" in header else 1)
    raw = response if list(objective.links) == ["prediction"] else raw
    return objective.calls(raw, None if objective.outgrows(final) else response)


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)


def inner(model: Any) -> Any:
    """The result of `lightgbm.cv` stands for the mean of its folds."""
    return [model.boosters] if "CVBooster" in kinds_of(model) else None


def names(model: Any) -> Sequence[str] | None:
    booster = model if "Booster" in kinds_of(model) else vars(model).get("_Booster")
    return None if booster is None else getattr(model, "feature_names_in_", booster.feature_name())


def stamp(model: Any) -> Any:
    booster = getattr(model, "_Booster", model)
    return id(booster), rounds_of(booster)


def _margin(final: Any, divisor: int, inputs: Any) -> Floats:
    return final.predict(inputs, raw_score=True) / divisor
