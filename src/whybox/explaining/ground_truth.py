"""What an additive model itself says each feature adds (MIAS; Rahnama et al., 2023)."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from whybox.core.players import Groups
from whybox.explaining.explainer import explain
from whybox.methods.additive import GroundTruth
from whybox.results.explanation import Explanation


def ground_truth(
    model: Any,
    X: Any,
    background: Any = None,
    *,
    target: Any = None,
    groups: Groups | None = None,
    categorical: Sequence[Hashable] = (),
    background_weights: Any = None,
) -> Explanation:
    """The terms fⱼ(xⱼ) of a model whose margin or prediction is b + Σⱼ fⱼ(xⱼ).

    With a `background`, each term is centred on its mean there, which makes it a Shapley value.

    A class's log-odds against all the rest are not additive, but those between two classes are. So
    with three or more classes, each row's predicted class (or `target`) is set against the best of
    the others, whose position among the classes is `row_diagnostics["runner_up"]`. `target="all"`
    gives the terms of every class's own margin instead.

    Returns:
        An exact explanation whose values are the terms.

    Raises:
        UnsupportedModelError: The model is not additive, or cannot be read.

    Examples:
        >>> import whybox as wb
        >>> from sklearn.linear_model import LinearRegression
        >>> model = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [5, 7, 2])
        >>> wb.ground_truth(model, [[10, 1]]).values.round(6)
        array([[20., -3.]])
    """
    method = GroundTruth(centred=background is not None)
    e = explain(
        model,
        X,
        background,
        method=method,
        target=target,
        groups=groups,
        categorical=categorical,
        background_weights=background_weights,
    )
    if "runner_up" not in e.row_diagnostics:
        return e
    extras = dict(e.row_diagnostics)
    return replace(
        e,
        predictions=e.predictions - extras.pop("runner_up_score"),
        record=replace(e.record, against="the runner-up"),
        row_diagnostics=extras,
    )
