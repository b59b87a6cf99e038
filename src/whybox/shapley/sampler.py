"""Decides which games each row solves, round by round, until it is precise enough."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.shapley.averaging import Estimate, Known, pool, sample_mean, whole_mean
from whybox.shapley.designs import Ladder
from whybox.shapley.games import Games, Solved, Visits

MARGIN = 1.1  # asking for a little more than seems needed saves most rows a further round
GROWTH = (0.2, 3.0)  # the least and most that a round adds, as multiples of what is spent


class Control(NamedTuple):
    """A control variate: the values of a stand-in for the model."""

    # From a row's place in the batch and some background rows, to (those rows, players, targets):
    # the stand-in's values in those games, less their mean over the whole background.
    guess: Callable[[int, Ints], Floats]
    variance: Floats  # (outputs,): of the model less the stand-in, over the background


@dataclass(frozen=True)
class Effort:
    """Model rows for one explained row."""

    exact: int  # enumerate if that takes no more
    whole: int  # else visit the whole background if that takes no more
    first: int  # start with at least these
    most: int
    tolerance: float  # stop at this relative error


@dataclass(frozen=True, eq=False)
class Sampler:
    ladder: Ladder
    effort: Effort
    seed: int

    def estimate(self, games: Games, control: Control | None = None) -> list[Estimate]:
        """One estimate for each row. The rows share model calls, and nothing else."""
        tallies = [_Tally(self, games, row, control) for row in range(len(games.rows))]
        unfinished = tallies
        while plans := {each: plan for each in unfinished if (plan := each.plan()) is not None}:
            solved = games.solve(Visits(*map(np.concatenate, zip(*plans.values(), strict=True))))
            start = 0
            for tally, plan in plans.items():
                stop = start + len(plan.fill)
                tally.add(plan, Solved(*(array[start:stop] for array in solved)))
                start = stop
            unfinished = list(plans)
        return [tally.estimate for tally in tallies]


class _Tally:
    """One row's progress. It visits each background row once before it visits any again."""

    estimate: Estimate
    solved: Solved  # one entry for each background row visited, in order from `start`

    def __init__(self, sampler: Sampler, games: Games, row: int, control: Control | None) -> None:
        self.ladder, self.effort = sampler.ladder, sampler.effort
        self.games, self.row, self.control = games, row, control
        self.fills = len(games.background.matrix)
        # Rows that differ get their own draws, so that their errors cancel in a summary.
        signature = np.packbits(games.rows[row] > games.background.middle).tobytes()
        mark = zlib.crc32(str(sampler.seed).encode() + signature)
        self.start, self.next_key = mark % self.fills, mark << 31
        self.spent = 0
        self.sizes: Ints = np.empty(0, np.int64)
        self.guesses: list[Floats] = []

    def plan(self) -> Visits | None:
        """The next round's visits, or None when the row is finished."""
        visited = len(self.sizes)
        allowance = self._next_allowance() if visited else self._first_allowance()
        if allowance is None:
            return None
        if visited < self.fills:
            sizes = self._scan(visited, 0, allowance)[: self.fills - visited]
            self.sizes = np.concatenate([self.sizes, sizes])
            places = np.arange(visited, len(self.sizes))
            levels = np.zeros_like(sizes) if visited else self.ladder.levels(sizes, allowance)
        else:
            places = np.flatnonzero(np.isfinite(self.solved.precisions))
            levels = self.ladder.levels(self.sizes[places], allowance)
            places = places[: len(levels)]
        return self._visits(places, levels) if len(places) else None

    def add(self, visits: Visits, solved: Solved) -> None:
        places = (visits.fill - self.start) % self.fills
        if not hasattr(self, "solved"):
            self.solved = solved
        elif places[0] == len(self.solved.values):
            self.solved = Solved(*map(np.concatenate, zip(self.solved, solved, strict=True)))
        else:
            earlier = Solved(*(array[places] for array in self.solved))
            for array, pooled in zip(self.solved, pool(earlier, solved), strict=True):
                array[places] = pooled
        self.spent += 2 * int(visits.pairs.sum())
        whole = len(self.sizes) == self.fills
        self.estimate = whole_mean(self.solved) if whole else self._sample_mean(visits.fill)

    def _first_allowance(self) -> int:
        effort = self.effort
        if len(self._scan(0, -1, effort.exact)) == self.fills:
            return effort.exact
        sizes = self._scan(0, 0, effort.whole)
        whole = self.ladder.costs[0, sizes].sum() if len(sizes) == self.fills else 0
        return max(effort.first, int(whole))

    def _next_allowance(self) -> int | None:
        error, tolerance = self.estimate.relative_error, self.effort.tolerance
        left = self.effort.most - self.spent
        if not tolerance:
            return left
        if error <= tolerance:
            return None
        growth = np.clip(MARGIN * (error / tolerance) ** 2 - 1, *GROWTH)
        return min(left, int(growth * max(self.spent, self.effort.first)))

    def _scan(self, skipped: int, level: int, allowance: int) -> Ints:
        row, costs = self.games.rows[self.row], self.ladder.costs[level]
        return self.games.background.game_sizes(row, self.start + skipped, costs, allowance)

    def _visits(self, places: Ints, levels: Ints) -> Visits:
        keys = self.next_key + np.arange(len(places))
        self.next_key += len(places)
        at = levels, self.sizes[places]
        rows, fills = np.full(len(places), self.row), (self.start + places) % self.fills
        return Visits(rows, fills, keys, self.ladder.seats[at], self.ladder.pairs[at])

    def _sample_mean(self, new_fills: Ints) -> Estimate:
        games, background = self.games, self.games.background
        outputs = games.outputs[self.row]
        samples, variance = self.solved.values, background.score_variance
        if self.control is not None:
            self.guesses.append(self.control.guess(self.row, new_fills))
            samples, variance = samples - np.concatenate(self.guesses), self.control.variance
        total = games.predictions[self.row] - background.mean_scores[outputs]
        movable = background.differing(games.rows[self.row])
        known = Known(self.fills, total, variance[outputs], movable)
        return sample_mean(samples, self.solved, known)
