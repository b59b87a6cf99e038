"""Each player's own effect over the whole background: all there is to an additive model."""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.masking import masked_rows
from whybox.shapley.background import Background, Score

PROBE_PAIRS = 32
HUGE = 1e150  # beyond this a value is a marker, and distances to it would overflow
REFINEMENTS = 8  # rounds of halving, enough to find where a step is


def interaction_share(score: Score, background: Background, seed: int) -> float:
    """How far the model is from additive, against the variance of its outputs.

    Trading some players between two rows leaves the sum of an additive model's outputs as it was.
    """
    rng = np.random.default_rng(seed)
    two = rng.integers(background.size, size=(2, PROBE_PAIRS))
    keep = (rng.random((PROBE_PAIRS, background.players)) < 0.5)[:, background.of_column]
    traded = score(masked_rows(background.matrix[two], background.matrix[two[::-1]], keep))
    change = traded[:PROBE_PAIRS] + traded[PROBE_PAIRS:] - background.scores[two].sum(axis=0)
    return share_of_variance(change / 2, background.scores[: background.size])


def share_of_variance(residuals: Floats, scores: Floats) -> float:
    variance = scores.var(axis=0).sum()
    return float(residuals.var(axis=0).sum() / variance) if variance else 0.0


@dataclass(frozen=True, eq=False)
class MainEffects:
    """The model's output at some knots along each player, with the rest held at one row."""

    heights: Floats  # (knots, outputs), player after player, centred on the background
    positions: Floats  # (fills, players): where each background row lies among the knots

    @classmethod
    def fit(
        cls, score: Score, background: Background, is_category: Bools, knots: int
    ) -> "MainEffects":
        """Uses at most `knots` model rows a player: half spread out, half where curves climb."""
        axes = []
        for player in range(background.players):
            own = background.of_column == player
            ordered = own.sum() == 1 and not is_category[own][0]
            axes.append(_Axis(background.matrix[:, own], ordered, background.scores.shape[1]))
        _measure(score, background, axes, [axis.first_knots(knots) for axis in axes])
        for rounds_left in range(REFINEMENTS, 0, -1):
            spare = knots * len(axes) - sum(len(axis.knots) for axis in axes)
            _measure(score, background, axes, _steepest(axes, spare // rounds_left))

        positions, heights, start = np.empty((len(background.matrix), len(axes))), [], 0
        for player, axis in enumerate(axes):
            along = axis.positions()
            heights.append(axis.heights - background.weights @ _interpolate(axis.heights, along))
            positions[:, player] = start + along
            start += len(axis.knots)
        return cls(np.vstack(heights), positions)

    def at(self, fills: Ints) -> Floats:
        """(those background rows, players, outputs)."""
        return _interpolate(self.heights, self.positions[fills])

    def total(self, positions: Floats) -> Floats:
        """(rows, outputs): the sum of the effects, for rows at these positions."""
        total = np.zeros((len(positions), self.heights.shape[1]))
        for along in positions.T:
            total += _interpolate(self.heights, along)
        return total


class _Axis:
    """One player's distinct values, or *levels*, and the model's output at those that are knots."""

    def __init__(self, cells: Floats, ordered: bool, outputs: int) -> None:
        # Groups match by their bits, so that missing values do too.
        keys, axis = (cells[:, 0], None) if cells.shape[1] == 1 else (cells.view(np.int64), 0)
        values, *indices = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True, axis=axis
        )
        self.sources, self.of_fill, self.counts = (each.astype(np.int32) for each in indices)
        # NaN marks a level that does not lie between others.
        self.values: Floats = np.full(len(values), np.nan)
        if ordered:
            np.copyto(self.values, values, where=np.abs(values) < HUGE)
        self.up_to = np.cumsum(self.counts * np.isfinite(self.values), dtype=np.int32)
        self.knots: Ints = np.empty(0, np.intp)
        self.heights: Floats = np.empty((0, outputs))

    def first_knots(self, most: int) -> Ints:
        finite = np.isfinite(self.values)
        apart = np.flatnonzero(~finite)
        apart = apart[np.argsort(-self.counts[apart], kind="stable")]
        line = np.flatnonzero(finite)
        if len(line) > (count := max(2, most // 2)):
            # Close where the rows are, but also in the tails.
            mass = self.counts[line[1:]] + self.counts[line[:-1]]
            lengths = np.append(0, np.cumsum(np.sqrt(np.diff(self.values[line]) * mass)))
            marks = np.interp(np.linspace(0, lengths[-1], count), lengths, line)
            line = np.unique(np.rint(marks).astype(np.intp))
        return np.concatenate([line, apart])[:most]

    def add(self, knots: Ints, heights: Floats) -> None:
        self.knots, order = np.unique(np.append(self.knots, knots), return_index=True)
        self.heights = np.vstack([self.heights, heights])[order]

    def doubts(self) -> Floats:
        """For each gap between knots, its squared rise times the background rows inside it."""
        inside = self.up_to[self.knots[1:] - 1] - self.up_to[self.knots[:-1]]
        return inside * np.sum(np.diff(self.heights, axis=0) ** 2, axis=1)

    def positions(self) -> Floats:
        """Each background row's. A category too rare for a knot is put on the first."""
        of_level = np.zeros(len(self.values))
        finite = np.isfinite(self.values)
        if len(line := np.flatnonzero(finite[self.knots])):
            of_level[finite] = np.interp(self.values[finite], self.values[self.knots[line]], line)
        of_level[self.knots] = np.arange(len(self.knots))
        return of_level[self.of_fill.reshape(-1)]


def _steepest(axes: list[_Axis], count: int) -> list[Ints]:
    """For each axis, the middles of its gaps among the `count` most doubtful of all."""
    doubts = [axis.doubts() for axis in axes]
    bar = np.sort(np.concatenate([*doubts, np.zeros(count + 1)]))[-count - 1]
    middles = [(axis.knots[1:] + axis.knots[:-1]) // 2 for axis in axes]
    return [middle[doubt > bar] for middle, doubt in zip(middles, doubts, strict=True)]


def _measure(score: Score, background: Background, axes: list[_Axis], knots: list[Ints]) -> None:
    owners = np.repeat(np.arange(len(axes)), [len(new) for new in knots])
    sources = np.concatenate([axis.sources[new] for axis, new in zip(axes, knots, strict=True)])
    keep = background.of_column == owners[:, None]
    scores = score(masked_rows(background.matrix[sources], background.matrix[0], keep))
    for player, (axis, new) in enumerate(zip(axes, knots, strict=True)):
        axis.add(new, scores[owners == player])


def _interpolate(heights: Floats, positions: Floats) -> Floats:
    below = positions.astype(np.intp)
    low, high = heights[below], heights.take(below + 1, axis=0, mode="clip")
    return low + (positions - below)[..., None] * (high - low)
