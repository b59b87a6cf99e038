"""Functions of one column each, whose weighted sums are the additive stage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.table import Table

RAMPS = 8
MOST_LEVELS = 600
FAR = 1_000  # a line goes on for this many times its column's range


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight between its knots. A category's knots are its codes."""

    column: int
    knots: Floats
    heights: Floats  # (knots + 1,): the last is that of a missing value

    def __call__(self, matrix: Floats) -> Floats:
        cells = matrix[:, self.column]
        heights = np.interp(cells, self.knots, self.heights[:-1])
        return np.where(np.isfinite(cells), heights, self.heights[-1])


@dataclass(frozen=True, eq=False)
class Basis:
    """Plain terms are a linear model's: lines, levels and gaps. Ramps let a line bend."""

    curves: tuple[Curve, ...]  # those of a column are adjacent, and share their knots
    plain: Bools

    @classmethod
    def of(cls, rows: Table, ranked: Ints, bent: int, most: int) -> "Basis":
        """Ramps for the first `bent` of the `ranked` columns, and plain terms while they fit."""
        curves: list[Curve] = []
        plain: list[bool] = []
        for rank, column in enumerate(ranked.tolist()):
            cells = rows.matrix[:, column]
            known = cells[np.isfinite(cells)]
            if not len(known):
                continue
            category = rows.schema.is_category[column]
            knots, straight, ramps = _levels(known) if category else _lines(known, rank < bent)
            heights = [np.append(each, 0.0) for each in (*straight, *ramps)]
            plain += [True] * len(straight) + [False] * len(ramps)
            if len(known) < len(cells):
                heights.append(np.append(np.zeros(len(knots)), 1.0))
                plain.append(True)
            curves += [Curve(column, knots, each) for each in heights]
            if len(curves) >= most:
                break
        return cls(tuple(curves), np.array(plain, bool))

    @cached_property
    def columns(self) -> Ints:
        return np.array([curve.column for curve in self.curves], int)

    def __getitem__(self, kept: Bools) -> "Basis":
        return Basis(tuple(self.curves[place] for place in np.flatnonzero(kept)), self.plain[kept])

    def design(self, matrix: Floats) -> Floats:
        """(rows, terms)."""
        by_column = np.asfortranarray(matrix)
        return np.reshape([curve(by_column) for curve in self.curves], (-1, len(matrix))).T

    def summed(self, weights: Floats) -> tuple[Curve, ...]:
        """One curve for each column that has any weight."""
        sums = []
        for column in np.unique(self.columns[weights != 0]).tolist():
            own = np.flatnonzero(self.columns == column)
            heights = weights[own] @ np.array([self.curves[place].heights for place in own])
            sums.append(Curve(column, self.curves[own[0]].knots, heights))
        return tuple(sums)


def _levels(codes: Floats) -> tuple[Floats, list[Floats], list[Floats]]:
    counts = np.bincount(codes.astype(int))
    knots = np.arange(len(counts) + 1.0)  # the last stands for all levels that come later
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:MOST_LEVELS]
    if 2 * np.count_nonzero(counts) >= len(codes):  # such levels only name the rows
        return knots, [], []
    return knots, [1.0 * (knots == code) for code in common], []


def _lines(numbers: Floats, bent: bool) -> tuple[Floats, list[Floats], list[Floats]]:
    shares = np.r_[0, 0.02, np.arange(1, RAMPS) / RAMPS, 0.98, 1] if bent else [0, 1]
    inner = np.unique(np.quantile(numbers, shares, method="nearest"))
    if len(inner) == 1:
        return inner, [], []
    reach = FAR * np.ptp(inner)
    knots = np.r_[inner[0] - reach, inner, inner[-1] + reach]
    ramps = [1.0 * (knots >= knot) for knot in inner[1:]] if len(inner) > 2 else []
    return knots, [(knots - numbers.mean()) / numbers.std()], ramps
