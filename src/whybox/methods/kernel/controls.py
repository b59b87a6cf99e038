"""Control variates for KernelShap, when the background is too large to visit.

A stand-in for the model has known values against every background row. What the visited rows
miss of its mean over the whole background, they miss of the model's too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.methods.protocol import Problem
from whybox.shapley.background import Background
from whybox.shapley.main_effects import (
    PROBE_PAIRS,
    MainEffects,
    interaction_share,
    share_of_variance,
)
from whybox.shapley.sampler import Control

if TYPE_CHECKING:
    from whybox.methods.mashap.surrogate import SurrogateGame

MOST_KNOTS = 256
MOST_TRAINING_CELLS = 2**21
LEAST_TRAINING_ROWS = 1000
MOST_BACKGROUND_ROWS = 20_000  # to train on
HELD_OUT = 10  # one row in this many
# Few trees, since they are solved for every visit: they should cost far less than the model.
TREES: dict[str, Any] = {
    "n_estimators": 30,
    "learning_rate": 0.45,
    "num_leaves": 18,
    "max_depth": 5,
    "max_bin": 63,
}

# Shares of the variance of the model's outputs.
NEGLIGIBLE = 1e-4
NEARLY_ADDITIVE = 0.05
WORTH_USING = 0.75  # the most that a stand-in may leave


@dataclass(frozen=True, eq=False)
class Controls:
    """The stand-in is the sum of the model's main effects and some trees. Either may be absent."""

    background: Background
    effects: MainEffects | None
    trees: "SurrogateGame | None"
    residuals: Floats  # (fills, outputs): the model less the stand-in

    @classmethod
    def fit(
        cls, problem: Problem, background: Background, idle: Bools, most_rows: int
    ) -> "Controls":
        """Try both parts on at most `most_rows` model rows, and keep those that pay."""
        before = problem.score.rows
        effects = _main_effects(problem, background, most_rows)
        residuals = background.scores
        if effects is not None:
            residuals = residuals - effects.total(effects.positions)
        trees = None
        count = min(most_rows // 3, most_rows - (problem.score.rows - before))
        enough = count > 0 and count + len(residuals) >= LEAST_TRAINING_ROWS
        if enough and _share_left(background, residuals) > NEGLIGIBLE:
            rows, targets = _training_rows(problem, background, effects, residuals, count)
            rows[:, idle[background.of_column]] = 0
            trees = _trees(problem, background, rows, targets)
        if trees is not None:
            residuals = residuals - trees.predict(background.matrix)
        return cls(background, effects, trees, residuals)

    @cached_property
    def variance(self) -> Floats:
        return self.background.variance(self.residuals)

    def of_rows(self, rows: Floats, outputs: Ints) -> Control:
        def measured(row: int, fills: Ints) -> Floats | float:
            # A game's value is the row's effect less the background row's; the first is constant.
            return 0.0 if self.effects is None else -self.effects.at(fills)[..., outputs[row]]

        if self.trees is None:
            return Control(measured, lambda *_: 0.0, self.variance)
        return Control(measured, self._tree_guess(self.trees, rows, outputs), self.variance)

    def _tree_guess(
        self, trees: "SurrogateGame", rows: Floats, outputs: Ints
    ) -> Callable[[int, Ints], Floats]:
        from whybox.trees.game import TreeGame

        background = self.background
        means = trees.values(rows, outputs)

        # Swapping a game's two rows negates its values, so one row serves as the background.
        @cache
        def against(row: int, output: int) -> TreeGame:
            reading = trees.readings[output]
            players = background.of_column[reading.player]
            only = reading.encode(rows[row : row + 1])
            return TreeGame(reading.ensemble, players, background.players, only)

        def guess(row: int, fills: Ints) -> Floats:
            matrix, first = background.matrix[fills], np.zeros((len(fills), 1), np.intp)
            swapped = [
                against(row, output).values(trees.readings[output].encode(matrix), first)
                for output in outputs[row]
            ]
            return -np.concatenate(swapped, axis=2) - means[row]

        return guess


def _main_effects(problem: Problem, background: Background, most_rows: int) -> MainEffects | None:
    most_rows -= 2 * PROBE_PAIRS
    if most_rows < 2 * background.players:
        return None
    interactions = interaction_share(problem.score, background, problem.seed)
    if interactions > NEARLY_ADDITIVE:
        return None
    most_rows = most_rows if interactions < NEGLIGIBLE else most_rows // 4
    knots = min(MOST_KNOTS, max(2, most_rows // background.players))
    effects = MainEffects.fit(
        problem.score, background, problem.background.schema.is_category, knots
    )
    residuals = background.scores - effects.total(effects.positions)
    return effects if _share_left(background, residuals) < WORTH_USING else None


def _share_left(background: Background, residuals: Floats) -> float:
    return share_of_variance(residuals[: background.size], background.scores[: background.size])


def _training_rows(
    problem: Problem,
    background: Background,
    effects: MainEffects | None,
    residuals: Floats,
    count: int,
) -> tuple[Floats, Floats]:
    """Up to `count` mixed rows and then background rows, with what the main effects leave."""
    from whybox.methods.mashap.surrogate import mixed_rows

    matrix, players = background.matrix[: background.size], problem.players
    most = MOST_TRAINING_CELLS // matrix.shape[1]
    count = min(count, most // 2)
    mixed = mixed_rows(matrix, matrix, players, count, problem.seed)
    targets = problem.score(mixed)
    if effects is not None:
        alone = Players(players.names, np.arange(len(players)))
        # The same seed mixes the positions as it did the rows.
        own = effects.positions[: len(matrix)]
        positions = mixed_rows(own, own, alone, count, problem.seed)
        targets -= effects.total(positions)
    free = min(most - count, MOST_BACKGROUND_ROWS, len(matrix))
    return np.vstack([mixed, matrix[:free]]), np.vstack([targets, residuals[:free]])


def _trees(
    problem: Problem, background: Background, rows: Floats, targets: Floats
) -> "SurrogateGame | None":
    from lightgbm import LGBMRegressor

    from whybox.methods.mashap.surrogate import Trainer

    # One thread: on so little data more of them mostly wait, and could change the trees.
    template = LGBMRegressor(**TREES, n_jobs=1, force_col_wise=True, verbosity=-1)
    held_out = np.arange(len(rows)) % HELD_OUT == 0
    table = Table(problem.background.schema, rows)
    surrogate = Trainer(template, problem.seed).fit(table, targets, held_out)
    trees = surrogate.game(problem.players, background.matrix, problem.n_jobs, background.weights)
    residuals = targets[held_out] - trees.predict(rows[held_out])
    return trees if share_of_variance(residuals, targets[held_out]) < WORTH_USING else None
