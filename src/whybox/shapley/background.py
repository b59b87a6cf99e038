"""The background's rows, their weights, and which of them a sample should not miss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.compiled import compiled

Score = Callable[[Floats], Floats]  # (any rows, columns) to (any rows, outputs)

ODD_SHARE = 0.1  # of a sample, for each way in which rows can be odd


@dataclass(frozen=True, eq=False)
class Background:
    """Rows of weight 0 come last. They are *scouts*: they show how large a game can get."""

    matrix: Floats  # (fills, columns)
    scores: Floats  # (fills, outputs)
    weights: Floats  # (fills,), with sum 1
    of_column: Ints  # (columns,): each column's player

    @classmethod
    def of(
        cls, score: Score, matrix: Floats, weights: Floats | None, of_column: Ints, seed: int
    ) -> "Background":
        """Equal rows become one, so neither their order nor weights for copies change anything."""
        rows = np.ascontiguousarray(matrix).view(f"V{matrix[0].nbytes}")[:, 0]
        _, firsts, kinds = np.unique(rows, return_index=True, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(firsts))
        matrix, shares = matrix[firsts[order]], np.bincount(kinds, weights)[order]
        return cls(matrix, score(matrix), shares / shares.sum(), of_column)

    def mixtures(self, count: int, seed: int) -> Floats:
        """Rows that take each player from another row, often one with an extreme value.

        The first five join only extremes: the highest, the lowest, the rarest, and two blends.
        """
        rng = np.random.default_rng(seed)
        high, low, rare = self._extremes
        coin = rng.random(self.players) < 0.5
        corners = [high, low, rare, np.where(coin, high, low), np.where(coin, low, high)]
        picks = rng.integers(6, size=(count, self.players))
        usual = rng.integers(self.size, size=picks.shape)
        sources = np.vstack([corners, np.choose(picks, [high, low, rare, usual], mode="clip")])
        return np.take_along_axis(self.matrix, sources[:count, self.of_column], axis=0)

    def with_scouts(self, score: Score, count: int, seed: int) -> "Background":
        if not count:
            return self
        scouts = self.mixtures(count, seed)
        matrix, scores = np.vstack([self.matrix, scouts]), np.vstack([self.scores, score(scouts)])
        return Background(matrix, scores, np.pad(self.weights, (0, count)), self.of_column)

    @cached_property
    def size(self) -> int:
        """The rows that are not scouts."""
        return int(np.count_nonzero(self.weights))

    @cached_property
    def players(self) -> int:
        return int(self.of_column.max()) + 1

    @cached_property
    def mean_scores(self) -> Floats:
        return self.scores[0] + self.weights @ (self.scores - self.scores[0])

    @cached_property
    def middle(self) -> Floats:
        """(columns,): roughly each one's median."""
        some = np.sort(self.matrix[:101], axis=0)
        return some[len(some) // 2]

    def variance(self, by_row: Floats) -> Floats:
        """Of each column of a (fills, any) array."""
        return self.weights @ (by_row - self.weights @ by_row) ** 2

    def chances(self, residuals: Floats) -> Floats:
        """(size,): each row's claim to a visit: its weight, raised if the row is odd.

        A row is odd in its cells, in its scores, or in the `residuals` that a stand-in leaves.
        """
        cells = np.nan_to_num(self.matrix).clip(-1e100, 1e100)
        odd = sum(map(self._oddness, (cells, self.scores, residuals)))
        return (self.weights * (1 - 3 * ODD_SHARE + ODD_SHARE * odd))[: self.size]

    def differing(self, rows: Floats, fills: Ints) -> Bools:
        """(those background rows, players): where they differ from one row, or from one each."""
        differs = np.zeros((len(fills), self.players), np.bool_)
        # A copy, as a read-only array would be compiled for separately.
        _mark_differing(
            np.array(rows, order="C", ndmin=2), self.matrix, fills, self.of_column, differs
        )
        return differs

    def _oddness(self, by_row: Floats) -> Floats:
        """Each row's mean squared distance from the mean, in standard deviations."""
        squares = (by_row - self.weights @ by_row) ** 2
        variance = self.weights @ squares
        return squares @ np.divide(
            1 / len(variance), variance, where=variance > 0, out=0 * variance
        )

    @cached_property
    def _extremes(self) -> Ints:
        """(3, players): the rows in which its first column is highest, lowest and rarest."""
        found = []
        for column in np.unique(self.of_column, return_index=True)[1]:
            levels, rows, counts = np.unique(
                self.matrix[:, column], return_index=True, return_counts=True
            )
            found.append(
                rows[[max(int(np.sum(~np.isnan(levels))) - 1, 0), 0, int(counts.argmin())]]
            )
        return np.transpose(found)


@compiled()
def _mark_differing(
    rows: Floats, matrix: Floats, fills: Ints, of_column: Ints, differs: Bools
) -> None:
    for place, fill in enumerate(fills):
        row = rows[min(place, len(rows) - 1)]
        for c in range(len(row)):
            cell = matrix[fill, c]
            same = (row[c] == cell) | (np.isnan(row[c]) & np.isnan(cell))
            differs[place, of_column[c]] |= not same
