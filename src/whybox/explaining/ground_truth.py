"""What an additive model itself says each feature adds (MIAS; Rahnama et al., 2023)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.players import Groups
from whybox.explaining.explainer import explain
from whybox.methods.additive import FittedTerms
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.models.additive.model import Additive
from whybox.results.explanation import Explanation


def ground_truth(
    model: Any,
    X: Any,
    background: Any = None,
    *,
    target: Any = None,
    groups: Groups | None = None,
    categorical: Sequence[Hashable] = (),
) -> Explanation:
    """The terms fⱼ(xⱼ) of a model whose margin or prediction is b + Σⱼ fⱼ(xⱼ).

    With a `background`, each term is centred on its mean there, which makes it a Shapley value.

    A class's log-odds against all the rest are not additive, but those between two classes are. So
    with three or more classes, each row's predicted class (or `target`) is set against the best of
    the others, whose position among the classes is `row_diagnostics["runner_up"]`. `target="all"`
    gives the terms of every class's own margin instead.

    Raises:
        UnsupportedModelError: The model is not additive, or cannot be read.
    """
    method = _GroundTruth(centred=background is not None)
    e = explain(
        model, X, background, method=method, target=target, groups=groups, categorical=categorical
    )
    if "runner_up" not in e.row_diagnostics:
        return e
    extras = dict(e.row_diagnostics)
    return replace(
        e,
        predictions=e.predictions - extras.pop("runner_up_score"),
        settings={**e.settings, "against": "the runner-up"},
        row_diagnostics=extras,
    )


@dataclass(frozen=True)
class _GroundTruth:
    name: ClassVar[str] = "ground_truth"
    centred: bool

    def fit(self, problem: Problem) -> FittedTerms:
        additive = Additive.of(problem.score, problem.background, problem.players)
        centre: Floats = np.zeros((len(problem.players), problem.outputs.width))
        if self.centred:
            centre = additive.mean_terms(problem.background)
        multiclass = len(problem.outputs.classes or ()) > 2
        return (_AgainstRunnerUp if multiclass else FittedTerms)(additive, centre)


class _AgainstRunnerUp(FittedTerms):
    def explain(self, batch: Batch) -> Attribution:
        if batch.columns.shape[1] > 1:  # every class
            return super().explain(batch)
        others = batch.scores.copy()
        np.put_along_axis(others, batch.columns, -np.inf, axis=1)
        rival = others.argmax(axis=1)
        both = self.attribute(batch, np.column_stack([rival, batch.columns]))
        extras: dict[str, Any] = {"runner_up": rival, "runner_up_score": others.max(axis=1)}
        return Attribution(np.diff(both.values), np.diff(both.base_values), row_diagnostics=extras)
