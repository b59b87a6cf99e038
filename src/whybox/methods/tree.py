"""Exact Shapley values of a tree model, read from its own structure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, UnsupportedModelError
from whybox.methods.protocol import SHAPLEY_MEANING, SHAPLEY_POWER, Attribution, Batch, Problem
from whybox.models.readers import Reading, read
from whybox.results.record import Declaration

if TYPE_CHECKING:
    from whybox.trees.game import TreeGame

THREAD_ROWS = 30_000
BATCH_CELLS = 2**23
MOST_INTERACTION_FEATURES = 2_000


@dataclass(frozen=True)
class TreeShap:
    """Exact Shapley values for tree ensembles.

    With a background, an absent feature takes its value from each background row in turn (the
    interventional game). Without one, splits on an absent feature are averaged by the training
    weight of their branches (the path-dependent game).

    Args:
        interactions: Also split each value into a main effect and half of each pair's effect.
    """

    name: ClassVar[str] = "tree"
    declaration: ClassVar[Declaration] = Declaration(
        "Exact Shapley values, from the model's own trees",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        without_background="the training data",
        takes_weights=True,
        translucency="reads the model's trees",
        portability="tree ensembles",
        expressive_power=f"{SHAPLEY_POWER}; interactions",
    )
    interactions: bool = False

    def fit(self, problem: Problem) -> "FittedTrees":
        reading, n_players = read(problem.model), len(problem.players)
        if self.interactions and n_players > MOST_INTERACTION_FEATURES:
            raise InputError(
                f"Interactions are limited to {MOST_INTERACTION_FEATURES:,} features, and there "
                f"are {n_players:,}. Join some with groups=."
            )
        from whybox.trees.game import TreeGame  # numba is slow to import, and a refusal needs none

        cells = max(reading.input_width, n_players**2 if self.interactions else 0)
        rows = max(1, min(THREAD_ROWS, BATCH_CELLS // cells))
        background, scores = None, None
        if problem.has_background:
            background = _encode_background(problem, reading)
            scores = problem.score(problem.background.matrix)
        players = problem.players.of_column[reading.sources]
        game = TreeGame(
            reading.ensemble, players, n_players, background, problem.n_jobs, problem.weights
        )
        fitted = FittedTrees(reading, game, self.interactions, rows * problem.n_jobs)
        if scores is not None:
            fitted.check(game.base_values, problem.mean(scores))
        return fitted


def _encode_background(problem: Problem, reading: Reading) -> Floats:
    """In batches, since a pipeline may make the rows far wider than the trees need them."""
    table, step = problem.background, max(1, BATCH_CELLS // reading.input_width)
    batches = (table[start : start + step].native() for start in range(0, len(table), step))
    return np.concatenate([reading.encode(problem.model.transform(rows)) for rows in batches])


@dataclass(frozen=True, eq=False)
class FittedTrees:
    reading: Reading
    game: "TreeGame"
    has_interactions: bool
    batch_rows: int
    exact: bool = True
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    def explain(self, batch: Batch) -> Attribution:
        matrix = self.reading.encode(batch.inputs)
        if self.has_interactions:
            values, pairs = self.game.with_interactions(matrix, batch.targets)
        else:
            values, pairs = self.game.values(matrix, batch.targets), None
        base_values = self.game.base_values[batch.targets]
        self.check(base_values + values.sum(axis=1), batch.predictions)
        return Attribution(values, base_values, interactions=pairs)

    def check(self, ours: Floats, models: Floats) -> None:
        """Refuse to explain trees that do not give the model's own scores."""
        gap = np.abs(ours - models).max()
        if not gap <= self.reading.tolerance * self.game.scale:
            raise UnsupportedModelError(
                f"The trees read from the model differ from its own scores by {gap:.3g}, so they "
                "are not all that it computes. Use method='kernel' to explain it as a black box."
            )
