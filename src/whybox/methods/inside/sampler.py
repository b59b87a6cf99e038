"""Visits the background for each row, round by round, until its values are precise enough."""

import zlib
from threading import Event
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.table import SparseTable
from whybox.core.threads import check_stop
from whybox.methods.inside.strata import BANDS, Strata
from whybox.methods.inside.tally import Limits, Tally
from whybox.methods.inside.walker import Walker
from whybox.methods.protocol import Problem
from whybox.methods.replica import Replica, Rows
from whybox.shapley.ranks import estimated_error, rank_excess
from whybox.trees.game import TreeGame
from whybox.trees.orders import ORDERS, PAIRS, Orders, shuffle
from whybox.trees.vectors import aligned

FIRST_VISITS, MOST_IN_ROUND = 4, 16
CHUNK_CELLS = 2**19  # of a first round's gains: they stay in the cache
CHUNK_NODES = 2**21  # that its visits may pass: Ctrl-C waits for them
JUMPS = np.array([-1, -1 / 4, -1 / 16, 1 / 16, 1 / 4, 1])  # as parts of a player's reach


class Goal(NamedTuple):
    """A row stops at the most orders, or once it meets the tolerance and its ranks are settled."""

    most: int
    tolerance: float
    settle: int | None


class OrderSampler:
    def __init__(self, problem: Problem, replica: Replica, background: Rows, goal: Goal) -> None:
        form, self.seed, self.goal = replica.form, problem.seed, goal
        self.walker = walker = Walker(replica, background, problem.players.of_column)
        scores, count = form.scores(background.margins), len(background.margins)
        weights = np.full(count, 1 / count) if problem.weights is None else problem.weights
        self.base_values, self.strata = weights @ scores, Strata.of(scores, weights)
        self.middle = np.median(np.nan_to_num(_cells(background)), axis=0)
        # A probability can go anywhere. An exponential could go far beyond what mixed rows give.
        is_probability = problem.outputs.scale == "probability"
        self.limits = self._limits(1 if is_probability else 2 * abs(scores).max())
        self.bands = []  # each one's weight, its weighted terms, and its exact game
        for rows, shares in self.strata.bands():
            terms, game = np.tensordot(shares, background.terms[rows], 1), None
            if walker.plain is not None:
                players, matrix = walker.players, background.matrix[rows]
                game = TreeGame(
                    walker.plain, players, len(walker.playing) + 1, matrix, weights=shares
                )
            self.bands.append((shares.sum(), terms, game))
        nodes = max((len(grove.nodes) for grove, _ in walker.groves.values()), default=1)
        cells = ORDERS * max(
            (len(walker.playing) + 1) * walker.margins,
            replica.width * bool(len(walker.mixing)) // 4,
        )
        visits = min(CHUNK_CELLS // cells, CHUNK_NODES // (nodes * (len(walker.mixing) + 1)))
        self.chunk = max(1, visits // FIRST_VISITS)

    def estimate(
        self, rows: Rows, targets: Ints, totals: Floats, stop: Event
    ) -> tuple[Floats, Floats, Ints]:
        """(rows, targets, playing) values and standard errors, and each row's count of orders."""
        known, seeds = self._known(rows, stop), self._seeds(rows)
        reach = self.walker.joint_reach(rows)
        most, tolerance, ranks = self.goal
        values, errors = np.zeros((2, *targets.shape, known.shape[-1]))
        spent = np.zeros(len(targets), np.int64)
        for start in range(0, len(targets), self.chunk):
            left = np.arange(start, min(start + self.chunk, len(targets)))
            tally, count = Tally(known[left], self.limits, targets[left], reach[left]), FIRST_VISITS
            while len(left) and count:
                check_stop(stop)
                numbers = np.arange(tally.visits, tally.visits + count, dtype=np.uint64)
                visits = self._visits(left.repeat(count), (seeds[left, None] + numbers).ravel())
                gains = self.walker.play(rows, visits, targets[visits.rows])
                tally.add(*gains, self.strata.ratios[visits.others])
                values[left], errors[left] = tally.estimate(totals[left])
                spent[left] = tally.visits * ORDERS
                goes_on = estimated_error(values[left], errors[left]) > tolerance
                if ranks:
                    by_player = values[left].swapaxes(1, 2), errors[left].swapaxes(1, 2)
                    goes_on |= rank_excess(*by_player, ranks) > 1
                left = left[goes_on]
                tally.keep(goes_on)
                count = min(tally.visits // 2, MOST_IN_ROUND, most // ORDERS - tally.visits)
        return values, errors, spent

    def _visits(self, rows: Ints, seeds: Ints) -> Orders:
        spots = np.empty((len(rows), PAIRS))
        steps = aligned((len(rows), len(self.walker.playing) + 1, ORDERS), "f4")
        shuffle(seeds, spots, steps)
        return Orders(rows, self.strata.draw(spots), steps)

    def _seeds(self, rows: Rows) -> Ints:
        """Rows that differ get their own draws, so that their errors cancel in a summary."""
        start = zlib.crc32(str(self.seed).encode())
        marks = np.packbits(_cells(rows) > self.middle, axis=1)
        return np.array([zlib.crc32(mark.tobytes(), start) << 32 for mark in marks], np.uint64)

    def _known(self, rows: Rows, stop: Event) -> Floats:
        """(rows, BANDS, margins, playing): each band's part of the plain margins' exact values."""
        walker, count = self.walker, len(rows.matrix)
        known = np.zeros((BANDS, count, len(walker.playing), walker.margins))
        every = np.tile(np.arange(walker.margins), (count, 1))
        for values, (weight, terms, game) in zip(known, self.bands, strict=True):
            if game is not None:
                values += weight * game.values(rows.matrix, every, stop)[:, :-1]
            if len(terms):
                values += (weight * rows.terms - terms)[:, walker.playing]
        return known.transpose(1, 0, 3, 2)

    def _limits(self, largest: float) -> Limits:
        """Try the link on jumps of each player's size, from rows of every stratum."""
        walker, link = self.walker, self.walker.replica.form.scores
        starts = walker.background.margins[self.strata.draw(np.linspace(0, 1, PAIRS))]
        scores, slopes = link(starts), []
        for margin, reach in zip(np.eye(walker.margins), walker.reach, strict=True):
            jumps = np.where(reach > 0, reach, 1e-6)[:, None, None, None] * JUMPS[:, None, None]
            with np.errstate(all="ignore"):
                moved = link((starts + jumps * margin).reshape(-1, len(margin)))
            if walker.replica.form.link:
                moved = np.nan_to_num(moved).clip(-largest, largest)
            secants = (moved.reshape(*jumps.shape[:2], *scores.shape) - scores) / jumps
            slopes.append([secants.min(axis=(1, 2)), secants.max(axis=(1, 2))])
        bounds = np.transpose(slopes, (1, 3, 0, 2))
        return Limits(bounds, (np.abs(bounds).max(axis=0) * walker.mixed_reach).sum(axis=1))


def _cells(rows: Rows) -> Floats:
    return rows.matrix if isinstance(rows.table, SparseTable) else rows.table.matrix
