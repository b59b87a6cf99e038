"""Finds the players that a model does not read. They are *idle*: they get 0, and cost nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.masking import masked_rows
from whybox.shapley.background import Score

BLOCK_CELLS = 2**20
# A row's score may round differently in another batch.
ROUNDING = 1e-13  # of the scores' size
SINGLE_ROUNDING, DOUBLE_ROUNDING = 1e-6, 1e-13  # of their usual spread, by their precision


def slack_of(scores: Floats) -> Floats:
    """(outputs,): the largest change in a score that counts as none."""
    middle = np.median(scores, axis=0)
    with np.errstate(over="ignore"):
        is_single = (scores.astype(np.float32) == scores).all()
    share = SINGLE_ROUNDING if is_single else DOUBLE_ROUNDING
    return ROUNDING * np.abs(middle) + share * np.median(np.abs(scores - middle), axis=0)


@dataclass(eq=False)
class IdleTrial:
    """Players are taken for idle until a change in their values changes a score."""

    score: Score
    of_column: Ints
    slack: Floats
    idle: Bools  # (players,); replaced, never changed in place
    left: int  # model rows; a change that cannot be traced within them wakes every player

    def shuffle(self, rows: Floats, scores: Floats | None = None) -> None:
        """Give each row its neighbour's idle values. Few rows go first, which wake most players."""
        start = 0
        while self.idle.any():
            stop = min(8 * start + 2, len(rows), start + self._block, start + self.left // 4)
            if stop <= start:
                return
            some, neighbours = rows[start:stop], rows[np.arange(start, stop) - 1]
            self._compare(some, neighbours, None if scores is None else scores[start:stop])
            start = stop

    def mix(self, rows: Floats, others: Floats, rng: np.random.Generator) -> None:
        """Try the games of `rows` against `others`, each at one random coalition."""
        keep = rng.random((len(others), len(self.idle))) < rng.random((len(others), 1))
        keep = keep[:, self.of_column]
        if 2 * len(others) <= self.left:
            self._compare(masked_rows(rows, others, keep), masked_rows(others, rows, keep))

    def visit(
        self, row: Floats, matrix: Floats, fills: Ints, count: int, rng: np.random.Generator
    ) -> None:
        """Try a row's games with these fills: `count` times at the row, and as often at random."""
        for some in self.blocks(fills[:count]):
            if len(some) < self.left:
                scores = self._score(row[None]).repeat(len(some), axis=0)
                self._compare(np.tile(row, (len(some), 1)), matrix[some], scores)
        for some in self.blocks(np.resize(fills, min(count, self.left // 3))):
            self.mix(row, matrix[some], rng)

    def blocks(self, places: Ints) -> Iterator[Ints]:
        """As many at a time as suit one model call, until no player is idle."""
        for start in range(0, len(places), self._block):
            if self.idle.any():
                yield places[start : start + self._block]

    @property
    def _block(self) -> int:
        return max(1, BLOCK_CELLS // len(self.of_column))

    def _compare(self, rows: Floats, others: Floats, scores: Floats | None = None) -> None:
        """Wake players until the idle values of `others` leave the scores of `rows` alone."""
        scores = self._score(rows) if scores is None else scores
        changed, swapped = self._changes(rows, others, scores)
        # From both ends, as the player that is woken first may hide another at one of them.
        rows, others = (
            np.vstack([rows[changed], self._swap(rows[changed], others[changed])]),
            np.vstack([others[changed], rows[changed]]),
        )
        scores = np.vstack([scores[changed], swapped[changed]])
        while len(rows) and self.idle.any():
            self._trace(rows, others, scores)
            if len(rows) > self.left:
                self.idle = np.zeros_like(self.idle)
            elif self.idle.any():
                changed = self._changes(rows, others, scores)[0]
                rows, others, scores = rows[changed], others[changed], scores[changed]

    def _changes(self, rows: Floats, others: Floats, scores: Floats) -> tuple[Bools, Floats]:
        swapped = self._score(self._swap(rows, others))
        return self._moves(scores, swapped) > 0, swapped

    def _moves(self, old: Floats, new: Floats) -> Floats:
        """By how much the change in any output exceeds rounding."""
        return np.max(np.abs(new - old) - ROUNDING * np.abs(old) - self.slack, axis=-1)

    def _swap(self, rows: Floats, others: Floats) -> Floats:
        return np.where(self.idle[self.of_column], others, rows)

    def _trace(self, rows: Floats, others: Floats, scores: Floats) -> None:
        """Swap the idle players one by one in the first rows, and wake those that move a score."""
        players = np.flatnonzero(self.idle)
        # At most about as many model rows as it takes to try all the rows again.
        count = min(1 + len(rows) // len(players), len(rows), self.left // len(players), 16)
        if not count:
            self.idle = np.zeros_like(self.idle)
            return
        swapped = self.idle[self.of_column] & (self.of_column <= players[:, None])
        path = self._score(masked_rows(others[:count, None], rows[:count, None], swapped))
        path = np.hstack([scores[:count, None], path.reshape(count, len(players), -1)])
        steps = self._moves(path[:, :-1], path[:, 1:]).max(axis=0)
        self.idle = self.idle.copy()
        self.idle[players[(steps > 0) | (steps == steps.max())]] = False

    def _score(self, rows: Floats) -> Floats:
        self.left -= len(rows)
        return self.score(rows)
