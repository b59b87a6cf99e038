"""The terms of LIME's local model, and how its samples are drawn.

A term covers one or more columns. It turns their values into one number, its *key*: a bin, or for
a slope the standardised value. Terms are drawn independently of each other.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.columns import Column, Numbers
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.methods.lime.kernels import describe_bins, draw_from_bins

MOST_JOINT_BINS = 64  # with more, too few samples would share a group's bins with a row
FARTHEST = 1e6  # standard deviations
LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Quartiles:
    """A numeric column. A draw picks a bin, then a value from a normal truncated to that bin."""

    columns: list[int]
    edges: Floats  # bins are closed on the right; the infinities and NaN have bins of their own
    shares: Floats  # (bins,)
    normals: Floats  # (bins, 4): mean, standard deviation, lowest and highest value

    @classmethod
    def of(cls, column: int, values: Floats, continuous: bool) -> "Quartiles":
        values = np.sort(values)
        edges = np.array([-np.inf, *_quartiles(values[np.isfinite(values)]), LARGEST, np.inf])
        return cls([column], edges, *describe_bins(values, edges, continuous))

    def keys(self, matrix: Floats) -> Ints:
        return self.edges.searchsorted(matrix[:, self.columns[0]])

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Ints, Floats]:
        return draw_from_bins(rng, self.shares, self.normals, size)


@dataclass(frozen=True, eq=False)
class Levels:
    """A column of categories. A level that the background lacks has the key -1."""

    columns: list[int]
    levels: Floats  # sorted, with NaN last
    shares: Floats

    @classmethod
    def of(cls, column: int, values: Floats) -> "Levels":
        levels, counts = np.unique(values, return_counts=True)
        return cls([column], levels, counts / len(values))

    def keys(self, matrix: Floats) -> Ints:
        return _find(self.levels, matrix[:, self.columns[0]])

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Ints, Floats]:
        bins = rng.choice(len(self.levels), size, p=self.shares)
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

    @classmethod
    def of(cls, parts: list[Quartiles | Levels], matrix: Floats) -> "Joint":
        columns = [part.columns[0] for part in parts]
        patterns, bins = np.unique(_patterns(parts, matrix), return_inverse=True)
        shares = np.bincount(bins) / len(matrix)
        return cls(columns, parts, patterns, shares, matrix[:, columns], bins)

    def keys(self, matrix: Floats) -> Ints:
        return _find(self.patterns, _patterns(self.parts, matrix))

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Ints, Floats]:
        drawn = rng.integers(len(self.rows), size=size)
        return self.bins[drawn], self.rows[drawn].T


@dataclass(frozen=True, eq=False)
class Slope:
    """A numeric column that is not cut into bins."""

    columns: list[int]
    mean: float
    spread: float
    pool: Floats | None  # the values to draw from, where the type cannot hold a normal's

    def keys(self, matrix: Floats) -> Floats:
        return self._standardised(matrix[:, self.columns[0]]).clip(-FARTHEST, FARTHEST)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
        if self.pool is None:
            values = rng.normal(self.mean, self.spread, size)
        else:
            values = rng.choice(self.pool, size)
        return self._standardised(values), values

    def _standardised(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread


Term = Quartiles | Levels | Joint | Slope


def terms_of(background: Table, players: Players, discretize: bool) -> list[Term]:
    """The terms of each player in turn."""
    terms: list[Term] = []
    for player in range(len(players)):
        columns = np.flatnonzero(players.of_column == player).tolist()
        if len(columns) > 1:
            terms += _group_terms(background, columns)
        else:
            slope = None if discretize else _slope(background, columns[0])
            terms.append(slope or _binned(background, columns[0]))
    return terms


def _binned(background: Table, column: int) -> Quartiles | Levels:
    kind, values = background.schema.columns[column], background.matrix[:, column]
    if kind.is_category:
        return Levels.of(column, values)
    return Quartiles.of(column, values, _is_continuous(kind))


def _slope(background: Table, column: int) -> Slope | None:
    kind, values = background.schema.columns[column], background.matrix[:, column]
    if kind.is_category or not np.isfinite(values).all() or values.min() == values.max():
        return None
    pool = None if _is_continuous(kind) else values
    return Slope([column], float(values.mean()), float(values.std()), pool)


def _group_terms(background: Table, columns: list[int]) -> list[Term]:
    parts = [_binned(background, column) for column in columns]
    sizes = [int(np.count_nonzero(part.shares)) for part in parts]
    dummies = max(sizes) <= 2
    if dummies or prod(sizes) <= MOST_JOINT_BINS:
        return [Joint.of(parts, background.matrix)]
    return list(parts)


def _is_continuous(column: Column) -> bool:
    return isinstance(column, Numbers) and column.storage.kind == "f"


def _quartiles(ordered: Floats) -> Floats:
    if len(ordered) == 0:
        return ordered
    places = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
    lower, upper = ordered[places.astype(int)], ordered[np.ceil(places).astype(int)]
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
