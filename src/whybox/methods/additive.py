"""Exact Shapley values of additive models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.core.outputs import runner_up
from whybox.core.table import Table
from whybox.methods.protocol import SHAPLEY_MEANING, SHAPLEY_POWER, Attribution, Batch, Problem
from whybox.models.additive import TermGame, all_terms
from whybox.models.terms import Terms
from whybox.results.record import Declaration

PROBE_ROWS = 64
ROUNDING = 1e-5  # of the terms' sizes: many models compute in single precision


@dataclass(frozen=True)
class ClosedForm:
    """Shapley values of f(x) = b + Σⱼ fⱼ(xⱼ), which are φⱼ = fⱼ(xⱼ) − E[fⱼ] over the background."""

    name: ClassVar[str] = "additive"
    declaration: ClassVar[Declaration] = Declaration(
        "Exact Shapley values, from the model's own terms",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        takes_weights=True,
        translucency="reads the model's terms",
        portability="additive models",
        expressive_power=SHAPLEY_POWER,
    )

    def fit(self, problem: Problem) -> "FittedTerms":
        return FittedTerms.of(problem, centred=True, interacting=True)


@dataclass(frozen=True, eq=False)
class FittedTerms:
    game: TermGame
    name: str  # of the model's class
    check_rows: Callable[[Table], None] | None
    exact: bool = True
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, centred: bool, interacting: bool = False) -> "FittedTerms":
        model, background, players = problem.model, problem.background, problem.players
        form, name = problem.form, type(model.final).__name__
        if (terms := all_terms(form)) is None:
            raise _refusal(name, "some of its trees split on more than one feature")
        if form.link is not None:
            raise _refusal(name, f"only its own margin is a sum of terms, not its {model.output}")
        if terms.joint and not interacting:
            raise _refusal(name, "some of its terms join several features")
        game = TermGame.of(terms, model, background, problem.weights, players)
        fitted = cls(
            game if centred else replace(game, centre=0 * game.centre), name, form.check_rows
        )
        fitted._probe(problem, terms, background[:: -(-len(background) // PROBE_ROWS)])
        return fitted

    @property
    def batch_rows(self) -> int:
        return self.game.batch_rows

    def explain(self, batch: Batch) -> Attribution:
        return self.attribute(batch, batch.targets)

    def attribute(self, batch: Batch, columns: Ints) -> Attribution:
        """The values of the (rows, targets) outputs in `columns`."""
        if self.check_rows:
            self.check_rows(batch.rows)
        values, base_values = self.game.values(batch.inputs), self.game.base_values
        self._check(values, base_values, batch.scores)
        if values.shape[-1] > 1:
            values = np.take_along_axis(values, columns[:, None], axis=2)
        return Attribution(values, base_values[columns])

    def _check(self, terms: Floats, base: Floats, scores: Floats) -> None:
        """Refuse terms that do not add up to the model's own scores."""
        gaps = np.abs(np.einsum("rpo->ro", terms) + base - scores).max(1)
        suspect = ~(gaps <= ROUNDING * np.abs(scores).max(1))  # few: where large terms cancel
        constants = np.abs(self.game.terms.base).sum() + np.abs(self.game.centre).sum()
        if not (gaps[suspect] <= ROUNDING * (np.abs(terms[suspect]).sum((1, 2)) + constants)).all():
            raise _refusal(self.name, f"its terms miss its scores by {gaps.max():.3g}", depth=1)

    def _probe(self, problem: Problem, terms: Terms, sample: Table) -> None:
        """The terms must add up on rows that mix two others, too."""
        players = problem.players
        keep = np.random.default_rng(0).random((len(sample), len(players))) < 0.5
        mixed = np.where(keep[:, players.of_column], sample.matrix, sample.matrix[::-1])
        found = terms.encode(problem.model.transform(sample.schema.decode(mixed)))
        self._check(found, terms.base, problem.score(mixed))


def _refusal(name: str, reason: str, depth: int = 0) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"This {name} cannot be read as additive: {reason}. "
        "whybox.explain with method='auto' takes any model.",
        depth,
    )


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
        multiclass = len(problem.outputs.classes or ()) > 2
        return (_AgainstRunnerUp if multiclass else FittedTerms).of(problem, self.centred)


class _AgainstRunnerUp(FittedTerms):
    def explain(self, batch: Batch) -> Attribution:
        if batch.targets.shape[1] > 1:  # every class
            return super().explain(batch)
        rival = runner_up(batch.scores, batch.targets[:, 0])
        both = self.attribute(batch, np.column_stack([rival, batch.targets]))
        score = batch.scores[np.arange(len(rival)), rival]
        extras: dict[str, Any] = {"runner_up": rival, "runner_up_score": score}
        return Attribution(np.diff(both.values), np.diff(both.base_values), row_diagnostics=extras)
