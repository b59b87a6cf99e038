"""Decides which games each row solves, round by round, until it is precise enough."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.shapley.averaging import Estimate, Known, Sample, pool, sample_mean, whole_mean
from whybox.shapley.designs import Ladder
from whybox.shapley.games import Games, Solved, Visits
from whybox.shapley.idle import ROUNDING, IdleTrial
from whybox.shapley.ranks import estimated_error, rank_excess

MARGIN = 1.1  # asking for a little more than seems needed saves most rows a further round
GROWTH = (0.2, 3.0)  # the least and most that a round adds, as multiples of what is spent
TRIAL_SHARE = 0.3
MOST_BOOST = 14  # levels between the games of one round: 128 times the coalitions

# From a row's place in the batch and some background rows, to (those rows, players, targets): a
# stand-in's values in those games, less their mean over the whole background.
Guess = Callable[[int, Ints], Floats | float]


class Control(NamedTuple):
    """A control variate: the values of a stand-in for the model, which has two parts."""

    measured: Guess  # on the model
    learnt: Guess  # so it may fit the large games that it saw, and miss their neighbours
    variance: Floats  # (outputs,): of the model less the stand-in, over the background


@dataclass(frozen=True)
class Effort:
    """Model rows for one explained row."""

    exact: int  # enumerate if that takes no more
    whole: int  # else visit the whole background if that takes no more
    first: int  # start with at least these
    most: int
    tolerance: float  # stop at this relative error; never if 0
    settle: int | None  # and once so many ranks are settled


@dataclass(frozen=True, eq=False)
class Sampler:
    ladder: Ladder
    effort: Effort
    chances: Floats  # (background rows,): of a visit, on any scale
    boosts: Ints  # (fills,): by how many levels an odd row's first visit is dearer
    idle: Bools  # (players,): in the background; each row tries them again
    slack: Floats  # (outputs,): see `slack_of`
    seed: int

    def estimate(self, games: Games, control: Control) -> list[Estimate]:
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
    """One row's progress. It visits each background row once before it visits any again.

    The order is that of priority sampling (Duffield, Lund and Thorup, 2007): by chance over a
    uniform draw. However many rows are taken, the next priority gives each one's odds.
    """

    estimate: Estimate
    solved: Solved  # one entry for each row of `order` that was visited

    def __init__(self, sampler: Sampler, games: Games, row: int, control: Control) -> None:
        self.sampler, self.games, self.row, self.control = sampler, games, row, control
        self.costs, self.effort, background = sampler.ladder.costs, sampler.effort, games.background
        # Rows that differ get their own draws, so that their errors cancel in a summary.
        signature = np.packbits(games.rows[row] > background.middle).tobytes()
        self.rng = np.random.default_rng(zlib.crc32(str(sampler.seed).encode() + signature))
        self.order, self.scouts = np.arange(background.size), 0
        self.visited = self.spent = 0
        self.guesses: list[Floats] = []
        self._seat(np.zeros_like(sampler.idle))
        self.enumerated = self.costs[-1, self.sizes].sum() <= self.effort.exact
        if not self.enumerated:
            self.priorities = sampler.chances / (1 - self.rng.random(background.size))
            self.order = np.argsort(-self.priorities)
            if sampler.idle.any():
                self._seat(sampler.idle)

    def plan(self) -> Visits | None:
        """The next round's visits, or None when the row is finished."""
        if self.enumerated:
            return None if self.visited else self._visits(self.order, np.full_like(self.order, -1))
        allowance = self._next_allowance() if self.visited else self._first_allowance()
        places, levels = self._choose(allowance)
        if len(places) and self.idle.any():
            self._try_idle(places, levels, allowance)
            places, levels = self._choose(allowance)  # dearer, if a player woke
        return self._visits(places, levels) if len(places) else None

    def add(self, visits: Visits, solved: Solved) -> None:
        if not self.visited:
            self.solved = solved
        elif self.visited < len(self.order):
            self.solved = Solved(*map(np.concatenate, zip(self.solved, solved, strict=True)))
        else:
            earlier = Solved(*(array[self.places] for array in self.solved))
            for array, pooled in zip(self.solved, pool(earlier, solved), strict=True):
                array[self.places] = pooled
        self.visited, self.spent = len(self.solved.values), self.spent + 2 * int(visits.pairs.sum())
        if self.visited < len(self.order):
            self.estimate = self._sample_mean(visits.fill)
            return
        self.estimate = whole_mean(self.games.background.weights[self.order], self.solved)
        if self.enumerated:  # every player took part, and an idle one got only rounding
            values, slack = self.estimate.values, self.sampler.slack[self.games.outputs[self.row]]
            slack = slack + ROUNDING * np.abs(self.solved.values).max(axis=(0, 1))
            values[self.sampler.idle[:, None] & (np.abs(values) <= slack)] = 0

    def _seat(self, idle: Bools) -> None:
        """Leave these players out of the games that are still to come."""
        every = np.arange(len(self.games.background.matrix))
        differing = self.games.background.differing(self.games.rows[self.row], every)
        differs = differing.any(axis=0)
        self.idle, self.movable = differs & idle, differs & ~idle
        self.all_sizes = (differing & ~idle).sum(axis=1, dtype=np.int16)
        # Trying the idle players may cost a part of what leaving them out saves.
        seated = max(int(self.all_sizes.sum()), 1)
        self.idle_share = TRIAL_SHARE * min(np.count_nonzero(differing & idle) / seated, 1.0)

    @property
    def sizes(self) -> Ints:
        return self.all_sizes[self.order]

    def _first_allowance(self) -> int:
        effort, sizes, dearer = self.effort, self.sizes, 1 + self.idle_share
        if (exact := self.costs[-1, sizes].sum()) * dearer <= effort.exact:
            return max(int(exact), int(effort.first / dearer))
        whole = self.costs[self.sampler.boosts[self.order], sizes].sum()
        if whole * dearer <= effort.whole:
            return max(int(whole), int(effort.first / dearer))
        scouts = np.arange(len(self.order), len(self.all_sizes))
        self.order, self.scouts = np.concatenate([scouts, self.order]), len(scouts)
        return int(effort.first / dearer)

    def _next_allowance(self) -> int:
        effort, wanted = self.effort, self.effort.most - self.spent
        if effort.tolerance:
            excess = float(estimated_error(*self.estimate)) / effort.tolerance
            if effort.settle:
                excess = max(excess, float(rank_excess(*self.estimate, effort.settle)))
            growth = np.clip(MARGIN * excess**2 - 1, *GROWTH) if excess > 1 else 0
            wanted = min(wanted, growth * max(self.spent, effort.first))
        return int(wanted / (1 + self.idle_share))

    def _choose(self, allowance: int) -> tuple[Ints, Ints]:
        """Places in `order`, and their levels, that cost at most `allowance`."""
        places = np.arange(self.visited, len(self.order))
        if allowance <= 0 and self.visited:
            return places[:0], places[:0]
        if len(places):
            fills = self.order[places]
            sizes, levels = self.all_sizes[fills], self.sampler.boosts[fills]
            affordable = self.costs[levels, sizes].cumsum() <= allowance
            if self.visited or not affordable[-1]:
                return places[affordable], levels[affordable]
            return places, self.sampler.ladder.levels(sizes, levels, allowance)
        # Every row was visited. Games get more coalitions in step with their part in the error.
        weights = self.games.background.weights[self.order]
        places = np.flatnonzero(np.isfinite(self.solved.precisions) & (weights > 0))
        errors = weights[places] ** 2 * self.solved.variances[places].sum(axis=(1, 2))
        if not errors.any():
            return places[:0], places[:0]
        boosts = np.log2((errors + errors.mean()) / errors.max()).clip(-MOST_BOOST, 0).astype(int)
        levels = self.sampler.ladder.levels(self.sizes[places], boosts - 1, allowance)
        return places[levels >= 0], levels[levels >= 0]

    def _try_idle(self, places: Ints, levels: Ints, allowance: int) -> None:
        games, background, fills = self.games, self.games.background, self.order[places]
        used = 2 * self.sampler.ladder.pairs[levels, self.all_sizes[fills]].sum() + 3 * len(fills)
        # The first round also gives the trial what its games leave over.
        tries = max(used * self.idle_share, 0 if self.visited else allowance - used, 3 * len(fills))
        left = self.effort.most - self.spent - allowance
        trial = IdleTrial(games.score, background.of_column, self.sampler.slack, self.idle, left)
        trial.visit(
            games.rows[self.row], background.matrix, fills, int(min(tries, left)) // 3, self.rng
        )
        self.spent += left - trial.left
        if (trial.idle != self.idle).any():
            self._seat(trial.idle)

    def _visits(self, places: Ints, levels: Ints) -> Visits:
        self.places, fills, ladder = places, self.order[places], self.sampler.ladder
        playing = self.games.background.differing(self.games.rows[self.row], fills) & ~self.idle
        at, keys = (levels, self.all_sizes[fills]), self.rng.integers(2**62, size=len(fills))
        rows = np.full(len(fills), self.row)
        return Visits(rows, fills, keys, ladder.seats[at], ladder.pairs[at], playing)

    def _sample_mean(self, new_fills: Ints) -> Estimate:
        games, control, background = self.games, self.control, self.games.background
        fills, raw = self.order[: self.visited], self.solved.values
        guess = control.learnt(self.row, new_fills)
        self.guesses.append(np.broadcast_to(guess, (len(new_fills), *raw.shape[1:])))
        values = (raw - control.measured(self.row, fills)) * self.movable[:, None]

        drawn, real = fills[self.scouts :], slice(self.scouts, None)
        weights = background.weights[drawn]
        odds = self.priorities[self.order[self.visited]] / self.sampler.chances[drawn]
        stand_for = weights * np.maximum(odds - 1, 1e-9)
        stand_for *= background.weights[self.order[self.visited :]].sum() / stand_for.sum()
        controlled = (values - np.concatenate(self.guesses))[real]
        sample = Sample(weights, stand_for, controlled, self.solved.variances[real])

        # An unvisited game may be like the largest seen, or for any player like a typical one.
        reach = np.max((values - np.median(values, axis=0)) ** 2, axis=0)
        reach = np.maximum(reach, raw[real].var(axis=0).sum(axis=0) / max(self.movable.sum(), 1))
        outputs = games.outputs[self.row]
        total = games.predictions[self.row] - background.mean_scores[outputs]
        return sample_mean(sample, Known(total, control.variance[outputs], self.movable, reach))
