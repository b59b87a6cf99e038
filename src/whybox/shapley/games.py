"""Solves many games at once, with large model calls in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.compiled import compiled
from whybox.shapley.background import Background, Score
from whybox.shapley.designs import Design, design

CALL_ROWS = 2**15
CALL_CELLS = 2**21


class Visits(NamedTuple):
    """Games to solve. Each array but the last is (visits,)."""

    row: Ints
    fill: Ints  # the background row
    key: Ints  # seeds the seating
    seats: Ints
    pairs: Ints
    playing: Bools  # (visits, players): those who differ, and are not idle


class Solved(NamedTuple):
    values: Floats  # (visits, players, targets)
    variances: Floats  # like `values`
    precisions: Floats  # (visits,): those of the designs


@dataclass(frozen=True, eq=False)
class Games:
    """Some rows against a background."""

    score: Score
    background: Background
    rows: Floats  # (rows, columns)
    outputs: Ints  # (rows, targets): which outputs to explain
    predictions: Floats  # (rows, targets)

    def solve(self, visits: Visits) -> Solved:
        shape = (len(visits.row), self.background.players, self.outputs.shape[1])
        solved = Solved(np.zeros(shape), np.zeros(shape), np.empty(len(visits.row)))
        for call in self._calls(visits):
            self._solve_call(visits, call, solved)
        return solved

    def _calls(self, visits: Visits) -> list[Ints]:
        """The visits of each model call, sorted by design."""
        order = np.lexsort((visits.pairs, visits.seats))
        ends = np.cumsum(2 * visits.pairs[order] + 1)
        most = min(CALL_ROWS, CALL_CELLS // self.rows.shape[1])
        return np.split(order, np.flatnonzero(np.diff(ends // most)) + 1)

    def _solve_call(self, visits: Visits, call: Ints, solved: Solved) -> None:
        row, fill, key, seats, pairs = (array[call] for array in visits[:5])
        rows, fills = self.rows[row], self.background.matrix[fill]
        seating = np.full((len(call), self.background.players), -1)
        _seat(visits.playing[call], seats, key, seating)
        parts = list(_by_design(seats, pairs))

        masked = np.empty((2 * pairs.sum(), rows.shape[1]))
        by_column = seating.take(self.background.of_column, axis=1)
        for chosen, some, span in parts:
            _mask(rows[some], fills[some], by_column[some], chosen.coalitions, masked[span])
        scores = self.score(masked) if len(masked) else self.background.scores[:0]
        halves = (scores[::2] - scores[1::2]) / 2

        outputs = self.outputs[row]
        halves = np.take_along_axis(halves, outputs.repeat(pairs, axis=0), axis=1)
        totals = self.predictions[row] - self.background.scores[fill[:, None], outputs]
        for chosen, some, span in parts:
            own = halves[span.start // 2 : span.stop // 2]
            tilts = chosen.coalitions.mean(axis=1) - 0.5
            found = _weigh(own, totals[some], tilts, chosen.weights)
            _unseat(found, totals[some], seating[some], seats[some.start], call[some], *solved[:2])
            solved.precisions[call[some]] = chosen.precision


def _by_design(seats: Ints, pairs: Ints) -> Iterator[tuple[Design, slice, slice]]:
    """Each run of visits with one design: the design, the visits, and their masked rows."""
    changes = np.flatnonzero(np.diff(seats) | np.diff(pairs)) + 1
    starts = np.concatenate([[0], np.cumsum(2 * pairs)])
    for first, last in pairwise([0, *changes, len(seats)]):
        chosen = design(int(seats[first]), int(pairs[first]))
        yield chosen, slice(first, last), slice(starts[first], starts[last])


@compiled()
def _seat(playing: Bools, seats: Ints, keys: Ints, seating: Ints) -> None:
    """Give a random seat to each player who takes part in a visit."""
    empty = np.empty(seating.shape[1], np.int64)
    for v in range(len(seating)):
        left, state = seats[v], _scramble(np.uint64(keys[v]))
        for seat in range(left):
            empty[seat] = seat
        for player in range(seating.shape[1]):
            if playing[v, player]:
                state = _scramble(state)
                drawn = state % np.uint64(left)
                left -= 1
                seating[v, player], empty[drawn] = empty[drawn], empty[left]


@compiled()
def _scramble(state: np.uint64) -> np.uint64:
    """SplitMix64: a visit's draws depend on its key alone, and cost nothing to seed."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled()
def _mask(rows: Floats, fills: Floats, seating: Ints, coalitions: Bools, out: Floats) -> None:
    """Write each visit's masked rows: a coalition, its complement, the next coalition..."""
    pairs, columns = len(coalitions), rows.shape[1]
    cells, seats = np.empty((columns, 2)), np.empty(columns, np.uint32)
    for v in range(len(rows)):
        for c in range(columns):
            # A column without a seat is idle or the same on both sides, so any seat serves.
            cells[c, 0], cells[c, 1], seats[c] = fills[v, c], rows[v, c], max(seating[v, c], 0)
        for k in range(pairs):
            at = 2 * (v * pairs + k)
            members, kept, hidden = coalitions[k], out[at], out[at + 1]
            for c in range(columns):
                side = np.uint8(members[seats[c]])  # an index, as a branch would be mispredicted
                kept[c], hidden[c] = cells[c, side], cells[c, side ^ np.uint8(1)]


@compiled()
def _weigh(halves: Floats, totals: Floats, tilts: Floats, weights: Floats) -> Floats:
    """(visits, targets, seats + probes). Not BLAS, whose rounding depends on the batch."""
    found = np.zeros((len(totals), totals.shape[1], weights.shape[1]))
    for v in range(len(totals)):
        for target in range(totals.shape[1]):
            sums = found[v, target]
            for k in range(len(tilts)):
                y = halves[v * len(tilts) + k, target] - totals[v, target] * tilts[k]
                for j in range(len(sums)):
                    sums[j] += y * weights[k, j]
    return found


@compiled()
def _unseat(
    found: Floats,
    totals: Floats,
    seating: Ints,
    seats: int,
    places: Ints,
    values: Floats,
    variances: Floats,
) -> None:
    """Hand each seat's value to its player, with an equal share of what is left of the total."""
    for v in range(len(found)):
        for target in range(totals.shape[1]):
            left, seated, error = totals[v, target], 0, 0.0
            for seat in seating[v]:
                if seat >= 0:
                    left -= found[v, target, seat]
                    seated += 1
            for probe in found[v, target, seats:]:
                error += probe * probe
            for player, seat in enumerate(seating[v]):
                if seat >= 0:
                    values[places[v], player, target] = found[v, target, seat] + left / seated
                    variances[places[v], player, target] = (
                        error * (1 - 1 / seated) / max(seats - 1, 1)
                    )
