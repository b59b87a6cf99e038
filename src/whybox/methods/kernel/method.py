"""Shapley values of any model, against the whole background, with standard errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from whybox.core.errors import InputError
from whybox.methods.kernel.controls import Controls
from whybox.methods.protocol import SHAPLEY_MEANING, SHAPLEY_POWER, Attribution, Batch, Problem
from whybox.results.record import Declaration
from whybox.shapley.designs import MOST_PLAYERS, Ladder
from whybox.shapley.games import Background, Games
from whybox.shapley.sampler import Effort, Sampler

TOLERANCE = 0.04
# Model rows for one explained row, when there is no budget.
EXACT_ROWS = 50_000
FIRST_ROWS = 10_000
MOST_ROWS = 400_000
PILOT_ROWS = 60_000  # once for all rows

# Background rows.
LEAST_VISITS = 3  # that give a standard error
FIRST_VISITS = 100  # that give one to stop on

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
    """

    name: ClassVar[str] = "kernel"
    declaration: ClassVar[Declaration] = Declaration(
        "Shapley values, from calls to the model (KernelSHAP)",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        expressive_power=SHAPLEY_POWER,
    )
    budget: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        budget, tolerance = self.budget, self.tolerance
        if budget is not None and not (isinstance(budget, Integral) and 0 < budget < 2**62):
            raise InputError(f"budget={budget!r} cannot be used. Give a count of model rows.")
        if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
            raise InputError(
                f"tolerance={tolerance!r} cannot be used. Give a share between 0 and 1, as in 0.02."
            )

    def fit(self, problem: Problem) -> "FittedKernelShap":
        ladder = _ladder(problem)
        pilot_rows = PILOT_ROWS
        if self.budget is not None:
            least = least_budget(problem)
            if self.budget < least:
                raise InputError(
                    f"budget={self.budget} is too small for {len(problem.players)} features. "
                    f"Give at least {least}, or group some columns."
                )
            pilot_rows = min(PILOT_ROWS, self.budget // 2, self.budget - least)

        order = np.random.default_rng(problem.seed).permutation(len(problem.background))
        matrix = problem.background.matrix[order]
        background = Background(matrix, problem.score(matrix), problem.players.of_column)
        visit_cost = _visit_cost(background, ladder)
        before = problem.score.rows
        controls = None
        if len(matrix) * visit_cost > self._effort(problem, visit_cost, 0).whole:
            controls = Controls.fit(problem, background, pilot_rows)
        effort = self._effort(problem, visit_cost, problem.score.rows - before)
        sampler = Sampler(ladder, effort, problem.seed)
        return FittedKernelShap(background, sampler, controls, self.tolerance or TOLERANCE)

    def _effort(self, problem: Problem, visit_cost: float, pilot_rows: int) -> Effort:
        first = max(FIRST_ROWS, int(FIRST_VISITS * visit_cost))
        if self.budget is None:
            tolerance = self.tolerance or TOLERANCE
            # The cost of a tolerance goes with its inverse square, and so does the cap.
            most = max(MOST_ROWS, 4 * first) * min(max(TOLERANCE / tolerance, 1), 10) ** 2
            return Effort(EXACT_ROWS, 2 * first, first, int(most), tolerance)
        # Each row leaves room for the set-up, so that even a single row keeps within the budget.
        most = int(self.budget) - 1 - pilot_rows
        scoring = len(problem.background) + problem.model.probed
        if scoring <= min(most // 10, most - least_budget(problem)):
            most -= scoring
        if self.tolerance is None:
            return Effort(most, most, most, most, 0.0)
        exact, whole, first = (min(rows, most) for rows in (EXACT_ROWS, 2 * first, first))
        return Effort(exact, whole, first, most, self.tolerance)


def least_budget(problem: Problem) -> int:
    """The smallest budget that `KernelShap` accepts: a few games, and the row's own prediction."""
    costs = _ladder(problem).costs
    enumeration = len(problem.background) * costs[-1].max()
    return 1 + int(min(LEAST_VISITS * costs[0].max(), enumeration))


def _ladder(problem: Problem) -> Ladder:
    players = problem.players
    if len(players) > MOST_PLAYERS:
        raise InputError(
            f"The kernel method takes up to {MOST_PLAYERS} features, not {len(players)}. "
            "Join columns with groups=, or use method='lime' or 'lpi'."
        )
    return Ladder.of(len(players), len(players.of_column))


def _visit_cost(background: Background, ladder: Ladder) -> float:
    """The model rows that the cheapest visit takes on average, for a row like the background's."""
    costs = ladder.costs[0]
    sizes = [
        background.game_sizes(row, place + 1, costs, FIRST_VISITS * int(costs.max()))[:FIRST_VISITS]
        for place, row in enumerate(background.matrix[:16])
    ]
    return float(costs[np.concatenate(sizes)].mean())


@dataclass(frozen=True, eq=False)
class FittedKernelShap:
    background: Background
    sampler: Sampler
    controls: Controls | None
    tolerance: float
    exact = False  # that varies by row: an enumerated one has zero standard errors

    @property
    def batch_rows(self) -> int:
        fills, effort = len(self.background.matrix), self.sampler.effort
        enumeration = fills * int(self.sampler.ladder.costs[-1, -1])
        by_calls = BATCH_MODEL_ROWS // (1 + min(effort.first, enumeration))
        cells = min(fills, effort.most) * self.background.players * self.background.scores.shape[1]
        return max(1, min(by_calls, BATCH_CELLS // min(cells, 4 * effort.most), 4096))

    @property
    def diagnostics(self) -> Mapping[str, float]:
        return {}

    def explain(self, batch: Batch) -> Attribution:
        rows, outputs = batch.rows.matrix, batch.targets
        games = Games(batch.score, self.background, rows, outputs, batch.predictions)
        control = None if self.controls is None else self.controls.of_rows(rows, outputs)
        estimates = self.sampler.estimate(games, control)
        errors = np.array([estimate.relative_error for estimate in estimates])
        return Attribution(
            values=np.array([estimate.values for estimate in estimates]),
            base_values=self.background.mean_scores[outputs],
            std_errors=np.array([estimate.std_errors for estimate in estimates]),
            doubts=np.where(errors <= self.tolerance, "", DOUBT).astype(object),
            row_diagnostics={"estimated_error": errors},
        )
