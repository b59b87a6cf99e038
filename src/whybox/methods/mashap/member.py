"""One surrogate: an additive stage for each output, plus trees fitted to what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.log import Log
from whybox.core.table import Table
from whybox.methods.mashap.stage import Stage, StageGame
from whybox.methods.mashap.surrogate import Surrogate, SurrogateGame, Trainer
from whybox.methods.protocol import Problem

# For a logistic stage. Its sampling error should be small beside the surrogate's own.
ORDERS, EXACT_ORDERS = 96, 3_000  # shared among the members


@dataclass(frozen=True, eq=False)
class Member:
    stages: Sequence[Stage]
    columns: Ints  # those that the trees see
    trees: Surrogate | None = None

    def trained(self, trainer: Trainer, log: Log, held_out: Bools) -> "Member":
        """With trees, or with more of them."""
        schema, matrix = log.rows.schema, log.rows.matrix
        seen = replace(schema, columns=tuple(schema.columns[place] for place in self.columns))
        left = log.scores - self.staged(matrix)
        rows = Table(seen, matrix.take(self.columns, axis=1))
        trees = trainer.fit(rows, left, held_out, self.trees, log.scores.std(axis=0))
        return replace(self, trees=trees)

    def staged(self, matrix: Floats) -> Floats:
        """(rows, outputs)."""
        return np.column_stack([stage.predict(matrix) for stage in self.stages])

    def game(self, problem: Problem, fold: int, size: int, by_paths: bool) -> "MemberGame":
        assert self.trees is not None
        players, background, weights = problem.players, problem.background.matrix, problem.weights
        orders, seed = (
            (EXACT_ORDERS if self.stages[0].exact else ORDERS) // size,
            problem.seed + fold,
        )
        stages = [
            StageGame.of(each, players, background, weights, orders, seed) for each in self.stages
        ]
        owners = replace(players, of_column=players.of_column[self.columns])
        seen = None if by_paths else background.take(self.columns, axis=1)
        return MemberGame(self, stages, self.trees.game(owners, seen, problem.n_jobs, weights))


@dataclass(frozen=True, eq=False)
class MemberGame:
    """A member's predictions and Shapley values, on a table's matrix."""

    member: Member
    stages: Sequence[StageGame]
    trees: SurrogateGame

    @property
    def base_values(self) -> Floats:
        """(outputs,)."""
        return self.trees.base_values + [stage.base_value for stage in self.stages]

    def predict(self, matrix: Floats) -> Floats:
        """(rows, outputs)."""
        seen = matrix.take(self.member.columns, axis=1)
        return self.member.staged(matrix) + self.trees.predict(seen)

    def values(self, matrix: Floats, targets: Ints) -> Floats:
        """(rows, players, targets), for the outputs that `targets` picks for each row."""
        values = self.trees.values(matrix.take(self.member.columns, axis=1), targets)
        for output in np.unique(targets):
            rows, places = np.nonzero(targets == output)
            values[rows, :, places] += self.stages[output].values(matrix[rows])
        return values
