"""Exact Shapley values of additive models."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.methods.protocol import SHAPLEY_MEANING, SHAPLEY_POWER, Attribution, Batch, Problem
from whybox.models.additive.model import Additive
from whybox.results.record import Declaration


@dataclass(frozen=True)
class ClosedForm:
    """Shapley values of f(x) = b + Σⱼ fⱼ(xⱼ), which are φⱼ = fⱼ(xⱼ) − E[fⱼ] over the background."""

    name: ClassVar[str] = "additive"
    declaration: ClassVar[Declaration] = Declaration(
        "Exact Shapley values, from the model's own terms",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        translucency="reads the model's terms",
        portability="additive models",
        expressive_power=SHAPLEY_POWER,
    )

    def fit(self, problem: Problem) -> "FittedTerms":
        additive = Additive.of(problem.score, problem.background, problem.players)
        return FittedTerms(additive, additive.mean_terms(problem.background))


@dataclass(frozen=True, eq=False)
class FittedTerms:
    additive: Additive
    centre: Floats  # (players, outputs): moved from the terms to the base value
    exact: bool = True
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    @property
    def batch_rows(self) -> int:
        return self.additive.batch_rows

    def explain(self, batch: Batch) -> Attribution:
        return self.attribute(batch, batch.targets)

    def attribute(self, batch: Batch, columns: Ints) -> Attribution:
        """The values of the (rows, targets) outputs in `columns`."""
        values = self.additive.terms(batch.inputs, batch.scores) - self.centre
        if values.shape[-1] > 1:
            values = np.take_along_axis(values, columns[:, None], axis=2)
        return Attribution(values, (self.additive.base + self.centre.sum(0))[columns])


@dataclass(frozen=True)
class GroundTruth:
    """The terms themselves. `whybox.ground_truth` describes them."""

    name: ClassVar[str] = "ground_truth"
    centred: bool

    @property
    def declaration(self) -> Declaration:
        return replace(
            ClosedForm.declaration,
            title="The model's own terms",
            meaning=SHAPLEY_MEANING
            if self.centred
            else SHAPLEY_MEANING.replace("the reference average", "the model's constant"),
            claim="shapley" if self.centred else "terms",
            without_background="a term of zero",
        )

    def fit(self, problem: Problem) -> FittedTerms:
        additive = Additive.of(problem.score, problem.background, problem.players)
        centre: Floats = np.zeros((len(problem.players), problem.outputs.width))
        if self.centred:
            centre = additive.mean_terms(problem.background)
        multiclass = len(problem.outputs.classes or ()) > 2
        return (_AgainstRunnerUp if multiclass else FittedTerms)(additive, centre)


class _AgainstRunnerUp(FittedTerms):
    def explain(self, batch: Batch) -> Attribution:
        if batch.targets.shape[1] > 1:  # every class
            return super().explain(batch)
        others = batch.scores.copy()
        np.put_along_axis(others, batch.targets, -np.inf, axis=1)
        rival = others.argmax(axis=1)
        both = self.attribute(batch, np.column_stack([rival, batch.targets]))
        extras: dict[str, Any] = {"runner_up": rival, "runner_up_score": others.max(axis=1)}
        return Attribution(np.diff(both.values), np.diff(both.base_values), row_diagnostics=extras)
