"""Shapley values of any model that are meant to be averaged: a few cheap games for each row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.methods.kernel.method import ladder_of
from whybox.methods.protocol import SHAPLEY_MEANING, Attribution, Batch, Problem
from whybox.results.record import Declaration
from whybox.shapley.background import Background
from whybox.shapley.designs import Ladder
from whybox.shapley.games import Games, Visits
from whybox.shapley.idle import IdleTrial, slack_of

GAMES = 8000  # to aim at
ROUNDS = (2, 16)  # the least and most
BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Pairs:
    """Each round pairs the rows with the background so that every row of both has its full weight.

    So the *mean* of the values is unbiased, and adds up exactly, though no one row's values do.
    """

    name: ClassVar[str] = "pairs"
    declaration: ClassVar[Declaration] = Declaration(
        "Shapley values, from calls to the model on pairs of rows", SHAPLEY_MEANING, "effects"
    )

    def fit(self, problem: Problem) -> "FittedPairs":
        ladder, matrix = ladder_of(problem), problem.background.matrix
        weights = np.full(len(matrix), 1 / len(matrix))
        background = Background(matrix, problem.score(matrix), weights, problem.players.of_column)
        return FittedPairs(background, ladder, problem.seed)


@dataclass(frozen=True, eq=False)
class FittedPairs:
    background: Background
    ladder: Ladder
    seed: int
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    exact = False
    batch_rows = 2**62  # every batch is paired with the whole background

    def explain(self, batch: Batch) -> Attribution:
        background, rng = self.background, np.random.default_rng(self.seed)
        games = Games(batch.score, background, batch.rows.matrix, batch.targets, batch.predictions)
        sizes = len(games.rows), background.size
        rounds = int(np.clip(GAMES // sum(sizes), *ROUNDS))
        trial = IdleTrial(
            batch.score,
            background.of_column,
            slack_of(background.scores),
            np.ones(background.players, bool),
            left=2**62,
        )
        trial.shuffle(background.matrix, background.scores)
        trial.shuffle(games.rows, batch.scores)
        plans = [_pairing(*sizes, rng) for _ in range(rounds)]
        for rows, fills, _ in plans:
            for some in trial.blocks(np.arange(len(rows))):
                trial.mix(games.rows[rows[some]], background.matrix[fills[some]], rng)

        mean = np.zeros((len(games.rows), background.players, games.outputs.shape[1]))
        squares, step = np.zeros_like(mean), max(1, BLOCK_CELLS // len(background.of_column))
        for done, (rows, fills, shares) in enumerate(plans, 1):
            values = np.zeros_like(mean)
            for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                playing = background.differing(games.rows[rows[part]], fills[part]) & ~trial.idle
                at, keys = (0, playing.sum(axis=1)), rng.integers(2**62, size=len(playing))
                design = self.ladder.seats[at], self.ladder.pairs[at]
                solved = games.solve(Visits(rows[part], fills[part], keys, *design, playing))
                np.add.at(values, rows[part], shares[part, None, None] * solved.values)
            squares += (values - mean) ** 2 * (1 - 1 / done)
            mean += (values - mean) / done
        std_errors = np.sqrt(squares / (rounds * (rounds - 1)))
        return Attribution(mean, background.mean_scores[batch.targets], std_errors)


def _pairing(rows: int, fills: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Lay both tables, shuffled, along one line. Each overlap is a pair, and a share of a row."""
    cuts = np.union1d(np.arange(rows + 1) * fills, np.arange(fills + 1) * rows)
    firsts, seconds = cuts[:-1] // fills, cuts[:-1] // rows
    return rng.permutation(rows)[firsts], rng.permutation(fills)[seconds], np.diff(cuts) / fills
