"""Wrappers that hide the scale on which their members add up, and so are called through them."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.containers import kinds_of
from whybox.core.errors import InputError, listed
from whybox.core.outputs import Outputs, as_scores, to_scale
from whybox.models.calls import Call, Calls
from whybox.models.libraries import hook
from whybox.models.libraries.sklearn.scales import check_yes_or_no, own_calls
from whybox.models.wrappers import members, own_method, transformed, unwrap

HIDING = {"BaseThresholdClassifier", "_MultiOutputEstimator", "OneVsRestClassifier"}


def calls(final: Any, inputs: Any) -> Calls:
    kinds, parts = kinds_of(final), [] if own_method(final) else members(final)
    if parts and kinds & {"list", "tuple"}:
        return _folds([_member(part, inputs) for part in parts])
    own = own_calls(final, inputs)
    if not (parts and kinds & HIDING):
        return own
    each = [_member(part, inputs) for part in parts]
    if "MultiOutputClassifier" in kinds:
        check_yes_or_no([len(part.classes or ()) for part in each])
    theirs = _joined(each, np.hstack)
    scale, call = next(iter(theirs.by_scale.items()))
    if own.classes and len(parts) > 1 and scale == "log_odds":
        scale = "margin"  # one-vs-rest rescales its members' probabilities to sum to 1
    by_scale = ({} if scale in ("probability", "prediction") else {scale: call}) | own.by_scale
    return replace(own, by_scale=by_scale, probed=own.probed + theirs.probed)


def _folds(each: list[Calls]) -> Calls:
    mean = _joined(each, _mean)
    if not mean.by_scale or any(part.classes != each[0].classes for part in each):
        raise InputError(
            "The models in a list must be fitted estimators with the same classes and a scale in "
            f"common, but they have {listed(part.classes for part in each)} and "
            f"{listed(list(part.by_scale) for part in each)}. Combine them in a function."
        )
    unsure = any(part.may_be_labels for part in each)
    return replace(mean, classes=each[0].classes, may_be_labels=unsure)


def _mean(scores: list[Floats]) -> Floats:
    return np.mean(scores, axis=0)


def _member(model: Any, inputs: Any) -> Calls:
    steps, final = unwrap(model)
    found = hook(final, "calls")(final, transformed(steps, inputs))
    by_scale: dict[str, Call] = {
        scale: partial(_scores, steps, call, scale, found.classes)
        for scale, call in found.by_scale.items()
    }
    return replace(found, by_scale=by_scale)


def _scores(steps: Sequence[Any], call: Call, scale: str, classes: Any, inputs: Any) -> Floats:
    scores = as_scores(call(transformed(steps, inputs)), inputs.shape[0])
    return to_scale(scores, Outputs(scale, classes, 1)) if len(classes or ()) == 2 else scores


def _joined(each: list[Calls], join: Callable[[list[Floats]], Floats]) -> Calls:
    """On the scales that all members have."""
    shared = [scale for scale in each[0].by_scale if all(scale in part.by_scale for part in each)]
    by_scale: dict[str, Call] = {
        scale: partial(_call_all, join, [part.by_scale[scale] for part in each]) for scale in shared
    }
    return Calls(by_scale, None, sum(part.probed for part in each))


def _call_all(join: Callable[[list[Floats]], Floats], parts: list[Call], inputs: Any) -> Floats:
    return join([call(copy(inputs)) for call in parts])
