"""The scales of an estimator that follows scikit-learn's conventions."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.containers import kinds_of
from whybox.core.errors import InputError
from whybox.core.outputs import are_probabilities, as_scores
from whybox.models.calls import Call, Calls, classes_of, votes
from whybox.models.libraries.sklearn.trees import mean_path
from whybox.models.links import logistic


def own_calls(final: Any, sample: Any) -> Calls:
    kinds, rows = kinds_of(final), sample.shape[0]
    classes, asked = _classes(final, copy(sample))  # a model may write to its input
    calls: dict[str, Call] = {}
    if "IsolationForest" in kinds:
        calls["path_length"] = partial(_path_length, final)
    if margin := _margin_of(final, classes):
        scale = "margin"
        if classes and len(classes) == 2 and hasattr(final, "predict_proba"):
            # Only some classifiers' margins are log-odds, and none says so.
            expected, asked = logistic(np.ravel(margin(copy(sample)))), asked + 2 * rows
            given = as_scores(final.predict_proba(copy(sample)), rows)[:, -1]
            if np.allclose(given, expected, rtol=1e-5, atol=1e-7):
                scale = "log_odds"
        calls[scale] = margin
    if has_log_link(final):
        calls["log"] = partial(_log_prediction, final)
    if hasattr(final, "predict_proba"):
        calls["probability"] = final.predict_proba if classes else partial(_label_chances, final)
    if hasattr(final, "predict"):
        calls["prediction"] = partial(votes, final.predict, classes) if classes else final.predict
    is_regressor = "RegressorMixin" in kinds or hasattr(final, "classes_")
    unsure = list(calls) == ["prediction"] and not (classes or is_regressor)
    return Calls(calls, classes, asked, may_be_labels=unsure)


def _classes(final: Any, sample: Any) -> tuple[tuple[Any, ...] | None, int]:
    """The classes or clusters, if they exclude each other, and the model rows spent on that."""
    rows, classes = sample.shape[0], classes_of(final)
    if classes and classes == tuple(range(len(classes))) and hasattr(final, "predict"):
        # Several yes/no labels are listed as if they were classes.
        several = np.size(final.predict(sample)) > rows
        return None if several else classes, rows
    if hasattr(final, "classes_"):
        return classes, 0
    if hasattr(final, "predict_proba"):
        scores = as_scores(_label_chances(final, sample), rows)
        width = max(2, scores.shape[1])
        return tuple(range(width)) if are_probabilities(scores) else None, rows
    if hasattr(final, "cluster_centers_"):
        return tuple(range(len(final.cluster_centers_))), 0
    return tuple(np.unique(getattr(final, "labels_", ())).tolist()) or None, 0


def _label_chances(final: Any, inputs: Any) -> Floats:
    """With several targets, some estimators return a list with the probabilities of each."""
    given = final.predict_proba(inputs)
    if not isinstance(given, list) or np.ndim(given[0]) < 2:
        return given
    check_yes_or_no([each.shape[1] for each in given])
    return np.column_stack([each[:, 1] for each in given])


def check_yes_or_no(class_counts: list[int]) -> None:
    if set(class_counts) != {2}:
        raise InputError(
            "The model has several targets, and not all have two classes. Explain one at a time, "
            "through a function such as lambda X: model.predict_proba(X)[0]."
        )


def _margin_of(final: Any, classes: tuple[Any, ...] | None) -> Call | None:
    if hasattr(final, "predict_joint_log_proba"):
        return partial(_bayes_margin, final)
    by_pair = getattr(final, "decision_function_shape", "") == "ovo" and len(classes or ()) > 2
    return None if by_pair else getattr(final, "decision_function", None)


def _bayes_margin(final: Any, inputs: Any) -> Floats:
    """What is common to all classes says how usual a row is, and favours none of them."""
    joint = final.predict_joint_log_proba(inputs)
    return joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint - joint.mean(1)[:, None]


def has_log_link(final: Any) -> bool:
    name = type(final).__name__
    if name == "TweedieRegressor":
        return final.link == "log" or (final.link == "auto" and final.power > 0)
    if name == "HistGradientBoostingRegressor":
        return final.loss in ("poisson", "gamma")
    return name in ("PoissonRegressor", "GammaRegressor") or getattr(final, "link_", "") == "log"


def _log_prediction(final: Any, inputs: Any) -> Floats:
    return np.log(final.predict(inputs))


def _path_length(final: Any, inputs: Any) -> Floats:
    return -np.log2(-final.score_samples(inputs)) * mean_path(final.max_samples_)
