"""Exact Shapley values of additive models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.models.additive.model import Additive


@dataclass(frozen=True)
class ClosedForm:
    """Shapley values of f(x) = b + Σⱼ fⱼ(xⱼ), which are φⱼ = fⱼ(xⱼ) − E[fⱼ] over the background."""

    name: ClassVar[str] = "additive"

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
        return self.attribute(batch, batch.columns)

    def attribute(self, batch: Batch, columns: Ints) -> Attribution:
        """The values of the (rows, targets) outputs in `columns`."""
        values = self.additive.terms(batch.inputs, batch.scores) - self.centre
        if values.shape[-1] > 1:
            values = np.take_along_axis(values, columns[:, None], axis=2)
        return Attribution(values, (self.additive.base + self.centre.sum(0))[columns])
