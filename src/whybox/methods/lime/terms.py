"""The terms of LIME's local model, and how its samples are drawn.

A term covers one or more columns. It turns their values into one number, its *key*: a bin, or for
a slope the standardised value. Terms are drawn independently of each other: `at` turns uniform
quantiles into keys and values, with the rare ones at the ends.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import ndtr, ndtri

from whybox.core.arrays import Floats, Ints
from whybox.core.columns import Column, Numbers
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.methods.lime.kernels import describe_bins

MOST_JOINT_BINS = 64  # with more, too few samples would share a group's bins with a row
FARTHEST = 1e6  # standard deviations
MOST_UNITS = 64  # in the least weight, for weights to be taken as counts
LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Quartiles:
    """A numeric column. A draw picks a bin, then a value from a normal truncated to that bin."""

    columns: list[int]
    edges: Floats  # bins are closed on the right; the infinities and NaN have bins of their own
    shares: Floats  # (bins,)
    normals: Floats  # (bins, 4): mean, standard deviation, lowest and highest value
    whole: bool

    @classmethod
    def of(cls, column: int, values: Floats, counts: Floats, continuous: bool) -> "Quartiles":
        order = np.argsort(values)
        values, counts, finite = values[order], counts[order], np.isfinite(values[order])
        edges = np.array([-np.inf, *_quartiles(values[finite], counts[finite]), LARGEST, np.inf])
        shares, normals = describe_bins(values, counts, edges, continuous)
        return cls([column], edges, shares, normals, _is_whole(values))

    def keys(self, matrix: Floats) -> Ints:
        return self.edges.searchsorted(matrix[:, self.columns[0]])

    def at(self, quantiles: Floats) -> tuple[Ints, Floats]:
        bins = _pick(self.shares, quantiles)
        mean, spread, low, high = self.normals.T
        with np.errstate(all="ignore"):  # a bin of one value has no spread, and may be infinite
            below, above = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
            rates = (above - below) / self.shares
            within = (above - rates * np.cumsum(self.shares))[bins] + rates[bins] * quantiles
            values = mean[bins] + spread[bins] * ndtri(within.clip(0, 1))
        values = np.fmin(np.fmax(values, low[bins]), high[bins])
        return bins, np.rint(values) if self.whole else values


@dataclass(frozen=True, eq=False)
class Levels:
    """A column of categories. A level that the background lacks has the key -1."""

    columns: list[int]
    levels: Floats  # sorted, with NaN last
    shares: Floats

    @classmethod
    def of(cls, column: int, values: Floats, counts: Floats) -> "Levels":
        levels, bins = np.unique(values, return_inverse=True)
        return cls([column], levels, np.bincount(bins, counts) / counts.sum())

    def keys(self, matrix: Floats) -> Ints:
        return _find(self.levels, matrix[:, self.columns[0]])

    def at(self, quantiles: Floats) -> tuple[Ints, Floats]:
        order = np.argsort(-self.shares, kind="stable")
        bins = order[_pick(self.shares[order], quantiles)]
        return bins, self.levels[bins]


@dataclass(frozen=True, eq=False)
class Joint:
    """A group, drawn whole from background rows. Each pattern of its columns' bins is one bin."""

    columns: list[int]
    parts: list[Quartiles | Levels]
    patterns: np.ndarray  # sorted
    shares: Floats
    rows: Floats  # (background rows, columns)
    bins: Ints  # (background rows,)
    chances: Floats  # (background rows,)

    @classmethod
    def of(cls, parts: list[Quartiles | Levels], matrix: Floats, counts: Floats) -> "Joint":
        columns = [part.columns[0] for part in parts]
        patterns, bins = np.unique(_patterns(parts, matrix), return_inverse=True)
        shares = np.bincount(bins, counts) / counts.sum()
        order = np.argsort(-shares[bins], kind="stable")
        rows, chances = matrix[:, columns][order], counts[order] / counts.sum()
        return cls(columns, parts, patterns, shares, rows, bins[order], chances)

    def keys(self, matrix: Floats) -> Ints:
        return _find(self.patterns, _patterns(self.parts, matrix))

    def at(self, quantiles: Floats) -> tuple[Ints, Floats]:
        drawn = _pick(self.chances, quantiles)
        return self.bins[drawn], self.rows[drawn].T


@dataclass(frozen=True, eq=False)
class Slope:
    """A numeric column that is not cut into bins."""

    columns: list[int]
    mean: float
    spread: float
    pool: Floats | None  # the values to draw from, where the type cannot hold a normal's
    chances: Floats  # of those values

    def keys(self, matrix: Floats) -> Floats:
        return self._standardised(matrix[:, self.columns[0]]).clip(-FARTHEST, FARTHEST)

    def at(self, quantiles: Floats) -> tuple[Floats, Floats]:
        if self.pool is None:
            values = self.mean + self.spread * ndtri(quantiles)
        else:
            values = self.pool[_pick(self.chances, quantiles)]
        return self._standardised(values), values

    def _standardised(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread


Term = Quartiles | Levels | Joint | Slope


def terms_of(
    background: Table, weights: Floats | None, players: Players, discretize: bool
) -> list[Term]:
    """The terms of each player in turn."""
    counts = np.ones(len(background)) if weights is None else _counts(weights)
    terms: list[Term] = []
    for player in range(len(players)):
        columns = np.flatnonzero(players.of_column == player).tolist()
        if len(columns) > 1:
            terms += _group_terms(background, counts, columns)
        else:
            slope = None if discretize else _slope(background, counts, columns[0])
            terms.append(slope or _binned(background, counts, columns[0]))
    return terms


def _counts(weights: Floats) -> Floats:
    """How many rows each stands for. Quartiles interpolate between rows, so the scale matters."""
    counts = weights / max(weights.min(), 1e-12)
    for units in range(1, MOST_UNITS + 1):
        if np.allclose(whole := np.rint(units * counts), units * counts, rtol=1e-12, atol=0):
            return whole
    return counts


def _binned(background: Table, counts: Floats, column: int) -> Quartiles | Levels:
    kind, values = background.schema.columns[column], background.matrix[:, column]
    if kind.is_category:
        return Levels.of(column, values, counts)
    return Quartiles.of(column, values, counts, _is_continuous(kind, values))


def _slope(background: Table, counts: Floats, column: int) -> Slope | None:
    kind, values = background.schema.columns[column], background.matrix[:, column]
    if kind.is_category or not np.isfinite(values).all() or values.min() == values.max():
        return None
    order = np.argsort(values)
    values, chances = values[order], counts[order] / counts.sum()
    mean = float(chances @ values)
    spread = float(np.sqrt(chances @ (values - mean) ** 2))
    return Slope([column], mean, spread, None if _is_continuous(kind, values) else values, chances)


def _group_terms(background: Table, counts: Floats, columns: list[int]) -> list[Term]:
    parts = [_binned(background, counts, column) for column in columns]
    sizes = [int(np.count_nonzero(part.shares)) for part in parts]
    dummies = max(sizes) <= 2
    if dummies or prod(sizes) <= MOST_JOINT_BINS:
        return [Joint.of(parts, background.matrix, counts)]
    return list(parts)


def _is_whole(values: Floats) -> bool:
    """Told by the values, since the same counts may be stored as integers or as floats."""
    finite = values[np.isfinite(values)]
    return bool(np.all((finite == np.rint(finite)) & (np.abs(finite) < 2**53)))


def _is_continuous(column: Column, values: Floats) -> bool:
    return isinstance(column, Numbers) and column.storage.kind == "f" and not _is_whole(values)


def _pick(shares: Floats, quantiles: Floats) -> Ints:
    return np.cumsum(shares)[: np.flatnonzero(shares)[-1]].searchsorted(quantiles, "right")


def _quartiles(ordered: Floats, counts: Floats) -> Floats:
    if len(ordered) == 0:
        return ordered
    ends = np.cumsum(counts)
    places = np.array([0.25, 0.5, 0.75]) * max(ends[-1] - 1, 0)
    lower, upper = ordered[ends[:-1].searchsorted([np.floor(places), np.ceil(places)], "right")]
    edges = lower + (upper - lower) * (places % 1)
    if ordered[0] < edges[0] == ordered[-1]:
        # One bin would hold a flag that is mostly 1, and its value would be 0 whatever it does.
        return ordered[ordered < edges[0]][-1:]
    return edges


def _patterns(parts: list[Quartiles | Levels], matrix: Floats) -> np.ndarray:
    """Each row's bins as one item that can be sorted."""
    bins = np.column_stack([part.keys(matrix) for part in parts])
    return bins.view(f"V{bins.strides[0]}").ravel()


def _find(ordered: np.ndarray, wanted: np.ndarray) -> Ints:
    """Positions in `ordered`, or -1. Searching from both sides also finds NaN."""
    places = ordered.searchsorted(wanted)
    return np.where(ordered.searchsorted(wanted, "right") > places, places, -1)
