"""Shapley values of any model, against the whole background, with standard errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from whybox.core.errors import InputError
from whybox.methods.kernel.controls import Controls
from whybox.methods.protocol import SHAPLEY_MEANING, SHAPLEY_POWER, Attribution, Batch, Problem
from whybox.results.record import Declaration
from whybox.shapley.background import Background
from whybox.shapley.designs import MOST_PLAYERS, Ladder
from whybox.shapley.games import Games
from whybox.shapley.idle import IdleTrial, slack_of
from whybox.shapley.ranks import (
    TOLERANCE,
    UNSETTLED,
    cap_factor,
    check_settle,
    check_tolerance,
    estimated_error,
    rank_excess,
)
from whybox.shapley.sampler import Effort, Sampler

# Model rows for one explained row, when there is no budget.
EXACT_ROWS = 50_000
FIRST_ROWS = 10_000
MOST_ROWS = 400_000
CENSUS_ROWS = 4_000_000
PILOT_ROWS = 60_000  # once for all rows

# Background rows.
LEAST_VISITS = 3  # that give a standard error
FIRST_VISITS = 100  # that give one to stop on
SCOUTS = 5
SPARED = 15  # one game in this many

BATCH_MODEL_ROWS = 2**20
BATCH_CELLS = 2**23
DOUBT = "The estimated error is above the tolerance. Raise the budget."


@dataclass(frozen=True)
class KernelShap:
    """Shapley values of the game v(S) = mean over background rows b of f(x on S, b elsewhere).

    They are exact where enumeration fits. Otherwise each background row gets its own coalitions,
    and the standard errors cover the sampling of both. A row is reliable when its estimated error,
    ‖std_errors‖ / ‖values‖, is at most the tolerance.

    Args:
        budget: The most model rows for each explained row. Given alone, it is spent.
        tolerance: Stop sampling at this estimated error. 0.04 by default.
        settle: Also sample on until the order of this many leading features is certain: the
            highest, the lowest and the largest in size. A row that never gets there is flagged.

    Examples:
        >>> import numpy as np, whybox as wb
        >>> X = np.random.default_rng(0).normal(size=(300, 12))
        >>> e = wb.explain(lambda X: X[:, 0] * X[:, 1], X[:2], X, method=wb.KernelShap(settle=2))
        >>> bool(e.reliable.all()), bool(e.values[:, 2:].any())
        (True, False)
    """

    name: ClassVar[str] = "kernel"
    declaration: ClassVar[Declaration] = Declaration(
        "Shapley values, from calls to the model (KernelSHAP)",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        takes_weights=True,
        expressive_power=SHAPLEY_POWER,
    )
    budget: int | None = None
    tolerance: float | None = None
    settle: int | None = None

    def __post_init__(self) -> None:
        budget = self.budget
        check_settle(self.settle)
        if budget is not None and not (isinstance(budget, Integral) and 0 < budget < 2**62):
            raise InputError(f"budget={budget!r} cannot be used. Give a count of model rows.")
        check_tolerance(self.tolerance)

    def fit(self, problem: Problem) -> "FittedKernelShap":
        ladder = ladder_of(problem)
        pilot_rows = PILOT_ROWS
        if self.budget is not None:
            least = least_budget(problem)
            if self.budget < least:
                raise InputError(
                    f"budget={self.budget} is too small for {len(problem.players)} features. "
                    f"Give at least {least}, or group some columns."
                )
            pilot_rows = min(PILOT_ROWS, self.budget // 2, self.budget - least)

        score, seed, of_column = problem.score, problem.seed, problem.players.of_column
        background = Background.of(
            score, problem.background.matrix, problem.weights, of_column, seed
        )
        before, slack = score.rows, slack_of(background.scores)
        varies = background.differing(background.matrix[0], np.arange(background.size)).max(axis=0)
        tries = pilot_rows // 2
        if pilot_rows < FIRST_ROWS:  # a small budget is better spent on games
            tries = min(tries, max(tries // 6, 3 * background.players))
        trial = IdleTrial(score, of_column, slack, varies, tries)
        trial.shuffle(background.matrix, background.scores)
        if trial.idle.any() and pilot_rows >= FIRST_ROWS:
            count = min(pilot_rows // 16, BATCH_CELLS // 4 // len(of_column))
            trial.shuffle(background.mixtures(count, seed))
        if (trial.idle == varies).all() and (np.ptp(background.scores, axis=0) > slack).any():
            trial.idle = np.zeros_like(varies)  # some column is read, and a small budget missed it
        visit_cost = _visit_cost(background, ladder)
        effort = self._effort(problem, background, visit_cost, score.rows - before)
        # How many of the dearest games a first round can spare for scouts and odd rows.
        spare = effort.first // (SPARED * max(int(ladder.costs[0].max()), 1))
        controls = Controls(background, None, None, background.scores)
        if background.size * visit_cost > effort.whole:
            background = background.with_scouts(score, min(spare, SCOUTS), seed)
            left = pilot_rows - (score.rows - before)
            controls = Controls.fit(problem, background, trial.idle, left)
            effort = self._effort(problem, background, visit_cost, score.rows - before)

        chances = background.chances(controls.residuals)
        boosts = np.log2(chances / chances.mean()).clip(0, 2 * np.log2(max(spare / 2, 1)))
        boosts = np.pad(boosts.astype(int), (0, len(background.matrix) - background.size))
        sampler = Sampler(ladder, effort, chances, boosts, trial.idle | ~varies, slack, seed)
        return FittedKernelShap(background, sampler, controls, self.tolerance or TOLERANCE)

    def _effort(
        self, problem: Problem, background: Background, visit_cost: float, pilot_rows: int
    ) -> Effort:
        first = max(FIRST_ROWS, int(FIRST_VISITS * visit_cost))
        if self.budget is None:
            tolerance = self.tolerance or TOLERANCE
            # Where rare rows decide the values, only a visit to every row settles them.
            most = max(MOST_ROWS, 4 * first, min(2 * background.size * visit_cost, CENSUS_ROWS))
            most *= cap_factor(tolerance, self.settle)
            return Effort(EXACT_ROWS, 2 * first, first, int(most), tolerance, self.settle)
        # Each row leaves room for the set-up, so that even a single row keeps within the budget.
        most = int(self.budget) - 1 - pilot_rows
        scoring = background.size + problem.model.probed
        if scoring <= min(most // 10, most - least_budget(problem)):
            most -= scoring
        if self.tolerance is None:
            return Effort(most, most, most, most, 0.0, self.settle)
        exact, whole, first = (min(rows, most) for rows in (EXACT_ROWS, 2 * first, first))
        return Effort(exact, whole, first, most, self.tolerance, self.settle)


def least_budget(problem: Problem) -> int:
    """The smallest budget that `KernelShap` accepts: a few games, and the row's own prediction."""
    costs = ladder_of(problem).costs
    enumeration = len(problem.background) * costs[-1].max()
    return 1 + int(min(LEAST_VISITS * costs[0].max(), enumeration))


def ladder_of(problem: Problem) -> Ladder:
    players = problem.players
    if len(players) > MOST_PLAYERS:
        raise InputError(
            f"The kernel method takes up to {MOST_PLAYERS} features, not {len(players)}. "
            "Join columns with groups=, or use method='lime' or 'lpi'."
        )
    return Ladder.of(len(players), len(players.of_column))


def _visit_cost(background: Background, ladder: Ladder) -> float:
    """The model rows that the cheapest visit takes on average, for a row like the background's."""
    fills = np.arange(background.size)[-FIRST_VISITS:]
    sizes = [background.differing(row, fills).sum(axis=1) for row in background.matrix[:16]]
    return float(ladder.costs[0, np.concatenate(sizes)].mean())


@dataclass(frozen=True, eq=False)
class FittedKernelShap:
    background: Background
    sampler: Sampler
    controls: Controls
    tolerance: float
    exact = False  # that varies by row: an enumerated one has zero standard errors

    @property
    def batch_rows(self) -> int:
        fills, effort = len(self.background.matrix), self.sampler.effort
        enumeration = fills * int(self.sampler.ladder.costs[-1, -1])
        by_calls = BATCH_MODEL_ROWS // (1 + min(effort.first, enumeration))
        cells = fills * self.background.players * self.background.scores.shape[1]
        return max(1, min(by_calls, BATCH_CELLS // min(cells, 4 * max(effort.most, fills)), 4096))

    @property
    def diagnostics(self) -> Mapping[str, float]:
        return {"tolerance": self.tolerance}

    def explain(self, batch: Batch) -> Attribution:
        rows, outputs = batch.rows.matrix, batch.targets
        games = Games(batch.score, self.background, rows, outputs, batch.predictions)
        estimates = self.sampler.estimate(games, self.controls.of_rows(rows, outputs))
        values, std_errors = map(np.array, zip(*estimates, strict=True))
        errors = estimated_error(values, std_errors)
        doubts = np.full(len(rows), "", object)
        if settle := self.sampler.effort.settle:
            doubts[rank_excess(values, std_errors, settle) > 1] = UNSETTLED
        doubts[errors > self.tolerance] = DOUBT
        base_values = self.background.mean_scores[outputs]
        return Attribution(values, base_values, std_errors, doubts, {"estimated_error": errors})
