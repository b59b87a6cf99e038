"""Wrappers of any models. Each has a function that rearranges the forms of its members."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from whybox.core.arrays import Floats
from whybox.core.containers import kinds_of
from whybox.models.calls import classes_of
from whybox.models.form import Form, averaged, beside, refusal
from whybox.models.libraries.sklearn.linear import linked, read_linear
from whybox.models.libraries.sklearn.trees import forest
from whybox.models.links import Beside, logistic, normalised, probabilities
from whybox.models.reading import read_member
from whybox.models.sources import one_each
from whybox.models.terms import Linear
from whybox.models.wrappers import SCALES, members


def read_wrapper(final: Any, scale: str, inputs: Any) -> Form | None:
    """None for a model that is no wrapper with a reader."""
    kind = next((cls.__name__ for cls in type(final).__mro__ if cls.__name__ in READERS), None)
    if kind and scale == "prediction" and classes_of(final):
        raise refusal(
            f"The class that a {type(final).__name__} chooses is no sum of its members' scores",
            "Explain its probability instead, if it has one",
        )
    return None if kind is None else READERS[kind](final, scale, inputs)


def _forms(final: Any, scale: str, inputs: Any) -> list[Form]:
    return [read_member(member, scale, inputs) for member in members(final)]


def _mean(final: Any, scale: str, inputs: Any) -> Form:
    return averaged(_forms(final, scale, inputs))


def _voting(final: Any, scale: str, inputs: Any) -> Form:
    return averaged(_forms(final, scale, inputs), final._weights_not_none)


def _side_by_side(final: Any, scale: str, inputs: Any) -> Form:
    form = beside(_forms(final, scale, inputs))
    exclusive = len(members(final)) > 1 and not getattr(final, "multilabel_", True)
    shares = partial(normalised, even=False)
    return form.then(shares if exclusive and scale == "probability" else None)


@dataclass(frozen=True)
class Picked:
    """A step that takes some columns of the rows, as an array."""

    places: tuple[int, ...]

    def transform(self, rows: Any) -> Any:
        return (rows.tocsr() if sparse.issparse(rows) else np.asarray(rows))[:, self.places]


def _bagging(final: Any, scale: str, inputs: Any) -> Form:
    if "BaseDecisionTree" in kinds_of(final.estimator_):  # as one forest, they share its columns
        return forest(final, final.estimators_, scale).form(scale, type(final).__name__)
    forms, steps = [], dict[tuple[int, ...], Picked]()
    for member, places in zip(final.estimators_, final.estimators_features_, strict=True):
        step = steps.setdefault(tuple(places), Picked(tuple(places)))
        form = read_member(member, scale, step.transform(inputs))
        forms.append(form.after((step,), one_each(places, inputs.shape[1])))
    return averaged(forms)


def _adaboost(final: Any, scale: str, inputs: Any) -> Form:
    """Each member adds its weight to the class that it chooses, and takes it from the others."""
    if "BaseDecisionTree" not in kinds_of(final.estimator_):
        raise refusal("The members of this AdaBoost are not single trees")
    forms, count = _forms(final, "prediction", inputs), final.n_classes_
    shares = averaged(forms, final.estimator_weights_[: len(forms)])
    if count == 2:
        form = shares.mapped(np.array([[4.0]]), -2.0)
    else:
        form = shares.mapped(np.eye(count) * count / (count - 1), -1 / (count - 1))
    if scale != "probability":
        return form
    return form.mapped(np.eye(form.width) / (count - 1)).then(probabilities)


def _stacking(final: Any, scale: str, inputs: Any) -> Form:
    last = final.final_estimator_
    if (linear := read_linear(last)) is None:
        raise refusal(f"This stack ends in a {type(last).__name__}, not in a bare linear model")
    methods = [method for method in final.stack_method_ if method != "drop"]
    pairs = zip(final.estimators_, methods, strict=True)
    forms = [read_member(member, SCALES[method], inputs) for member, method in pairs]
    matrix, taken = linear.weights.T, sum(form.width for form in forms)
    if final.passthrough:
        own = Linear(linear.weights[:, taken:], 0 * linear.intercept)
        forms.append(Form.additive(own, inputs.shape[1]))
        matrix = np.vstack([matrix[:taken], np.eye(len(linear.intercept))])
    return linked(beside(forms).mapped(matrix, linear.intercept), last, scale)


def _calibrated(final: Any, scale: str, inputs: Any) -> Form:
    forms = []
    for fold in final.calibrated_classifiers_:
        source = "margin" if hasattr(fold.estimator, "decision_function") else "probability"
        form = read_member(fold.estimator, source, inputs)
        if fold.method == "temperature":
            forms.append(form.then(partial(_tempered, fold.calibrators[0], source)))
            continue
        curves = tuple(map(_curve, fold.calibrators))
        form = form.then(curves[0] if len(curves) == 1 else Beside(curves, (1,) * len(curves)))
        forms.append(form.then(normalised if len(curves) > 1 else None))
    return averaged(forms)


def _curve(calibrator: Any) -> Callable[[Floats], Any]:
    if hasattr(calibrator, "a_"):
        return partial(_sigmoid, calibrator.a_, calibrator.b_)
    return partial(np.interp, xp=calibrator.X_thresholds_, fp=calibrator.y_thresholds_)


def _sigmoid(slope: float, shift: float, scores: Floats) -> Floats:
    return logistic(-(slope * scores + shift))


def _tempered(calibrator: Any, source: str, scores: Floats) -> Floats:
    binary = scores.shape[1] == 1
    if binary and source == "probability":
        scores = np.hstack([1 - scores, scores])
    return calibrator.predict(scores)[:, int(binary) :]


def _transformed_target(final: Any, scale: str, inputs: Any) -> Form:
    form, target = _mean(final, scale, inputs), final.transformer_
    if type(target).__name__ in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
        origin, *units = target.inverse_transform(np.eye(form.width + 1, form.width, -1))
        return form.mapped(np.array(units) - origin, origin)
    return form.then(partial(_restored, target))


def _restored(target: Any, scores: Floats) -> Floats:
    return np.asarray(target.inverse_transform(scores.copy()), np.float64).reshape(len(scores), -1)


# By the name of a class or of one of its bases. Each takes the wrapper, a scale and a few rows.
READERS: dict[str, Callable[[Any, str, Any], Form]] = {
    "list": _mean,
    "tuple": _mean,
    "RANSACRegressor": _mean,
    "SelfTrainingClassifier": _mean,
    "BaseThresholdClassifier": _mean,
    "_BaseVoting": _voting,
    "_MultiOutputEstimator": _side_by_side,
    "OneVsRestClassifier": _side_by_side,
    "BaggingClassifier": _bagging,
    "BaggingRegressor": _bagging,
    "AdaBoostClassifier": _adaboost,
    "_BaseStacking": _stacking,
    "CalibratedClassifierCV": _calibrated,
    "TransformedTargetRegressor": _transformed_target,
}
