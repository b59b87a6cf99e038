"""Control variates for KernelShap, when the background is too large to visit.

A stand-in for the model has known values against every background row. What the visited rows
miss of its mean over the whole background, they miss of the model's too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.methods.protocol import Problem
from whybox.shapley.games import Background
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
    variance: Floats  # (outputs,): of the model less the stand-in, over the background

    @classmethod
    def fit(cls, problem: Problem, background: Background, most_rows: int) -> "Controls | None":
        """Try both parts on at most `most_rows` model rows, and keep those that pay."""
        before = problem.score.rows
        effects = _main_effects(problem, background, most_rows)
        residuals = background.scores
        if effects is not None:
            residuals = residuals - effects.total(effects.positions)
        trees = None
        count = min(most_rows // 3, most_rows - (problem.score.rows - before))
        enough = count + len(residuals) >= LEAST_TRAINING_ROWS
        if enough and share_of_variance(residuals, background.scores) > NEGLIGIBLE:
            rows, targets = _training_rows(problem, background, effects, residuals, count)
            trees = _trees(problem, background, rows, targets)
        if trees is not None:
            residuals = residuals - trees.predict(background.matrix)
        return cls(background, effects, trees, residuals.var(axis=0)) if effects or trees else None

    def of_rows(self, rows: Floats, outputs: Ints) -> Control:
        trees = None if self.trees is None else self._tree_guess(self.trees, rows, outputs)

        def guess(row: int, fills: Ints) -> Floats:
            # A game's value is the row's effect less the background row's; the first is constant.
            parts = [] if self.effects is None else [-self.effects.at(fills)[..., outputs[row]]]
            return np.sum(parts if trees is None else [*parts, trees(row, fills)], axis=0)

        return Control(guess, self.variance)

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
    return effects if share_of_variance(residuals, background.scores) < WORTH_USING else None


def _training_rows(
    problem: Problem,
    background: Background,
    effects: MainEffects | None,
    residuals: Floats,
    count: int,
) -> tuple[Floats, Floats]:
    """Up to `count` mixed rows and then background rows, with what the main effects leave."""
    from whybox.methods.mashap.surrogate import mixed_rows

    matrix, players = background.matrix, problem.players
    most = MOST_TRAINING_CELLS // matrix.shape[1]
    count = min(count, most // 2)
    mixed = mixed_rows(matrix, matrix, players, count, problem.seed)
    targets = problem.score(mixed)
    if effects is not None:
        alone = Players(players.names, np.arange(len(players)))
        # The same seed mixes the positions as it did the rows.
        positions = mixed_rows(effects.positions, effects.positions, alone, count, problem.seed)
        targets -= effects.total(positions)
    free = min(most - count, MOST_BACKGROUND_ROWS)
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
    trees = surrogate.game(problem.players, background.matrix, problem.n_jobs)
    residuals = targets[held_out] - trees.predict(rows[held_out])
    return trees if share_of_variance(residuals, targets[held_out]) < WORTH_USING else None
