"""The three ways to hide a feature from a model (Lundberg et al.)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.table import Table

# (rows, keep), both (n, columns), to the (n or 1, draws, columns) values that stand in when hidden.
Filler = Callable[[Floats, Bools], Floats]

HIDINGS = ("mask", "resample", "impute")
DRAWS = 100  # background rows that "resample" averages over
RIDGE = 1e-3  # added to the correlation matrix, which one-hot columns make singular
MOST_LEVELS = 10  # a category's commonest levels, which "impute" chooses among
BLOCK_CELLS = 2**23


def drawn(weights: Floats, draws: int, seed: int) -> tuple[Ints, Floats]:
    """The background rows that "resample" averages over, and how much each counts."""
    rng = np.random.default_rng(seed)
    if len(weights) > draws and np.ptp(weights):
        return rng.choice(len(weights), draws, p=weights / weights.sum()), np.ones(draws)
    places = rng.permutation(len(weights))[:draws]
    return places, weights[places]


def filler(hiding: str, background: Table, weights: Floats, draws: Ints) -> Filler:
    if hiding == "impute":
        return ConditionalNormal.of(background, weights).impute
    fills = typical_row(background, weights)[None] if hiding == "mask" else background.matrix[draws]
    return lambda rows, keep: fills[None]


def typical_row(background: Table, weights: Floats) -> Floats:
    """Each column's mean, or its mode for categories. Missing only where it is always missing."""
    typical = _mean(background.matrix, weights)
    for place in np.flatnonzero(background.schema.is_category & ~np.isnan(typical)):
        typical[place] = _commonest(background.matrix[:, place], weights)[0]
    return typical


@dataclass(frozen=True, eq=False)
class ConditionalNormal:
    """A normal distribution over terms: each number, and an indicator of each common level."""

    column: Ints  # (terms,)
    level: Floats  # (terms,): NaN for a number
    mean: Floats  # (terms,)
    spread: Floats  # (terms,)
    correlation: Floats  # (terms, terms), with the ridge
    precision: Floats
    bounds: tuple[Floats, Floats]  # each (columns,)

    @classmethod
    def of(cls, background: Table, weights: Floats) -> "ConditionalNormal":
        matrix = background.matrix
        levels = [
            _commonest(values, weights)[:MOST_LEVELS] if is_category else [np.nan]
            for values, is_category in zip(matrix.T, background.schema.is_category, strict=True)
        ]
        column = np.repeat(np.arange(len(levels)), [len(each) for each in levels])
        level = np.concatenate(levels)
        terms = _terms(matrix, column, level)
        mean = _mean(terms, weights)
        centred = np.nan_to_num(terms - mean, posinf=0, neginf=0)
        centred *= np.sqrt(weights / weights.sum())[:, None]
        spread = np.linalg.norm(centred, axis=0)
        spread[spread == 0] = 1
        centred /= spread
        correlation = centred.T @ centred + RIDGE * np.eye(len(column))
        bounds = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
        return cls(column, level, mean, spread, correlation, np.linalg.inv(correlation), bounds)

    def impute(self, rows: Floats, keep: Bools) -> Floats:
        """μ_H + C_HO C_OO⁻¹ (x_O − μ_O); for a category, the level whose indicator is highest."""
        seen = keep[:, self.column]
        scaled = (_terms(rows, self.column, self.level) - self.mean) / self.spread
        scaled = np.where(seen & np.isfinite(scaled), scaled, 0)  # a missing value is the mean
        counts = seen.sum(axis=1)
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            step = max(1, BLOCK_CELLS // len(self.column) ** 2)
            for part in np.split(alike, range(step, len(alike), step)):
                scaled[part] = self._conditional(scaled[part], seen[part])
        terms = self.mean + scaled * self.spread
        fills = np.full(rows.shape, np.nan)
        numbers = np.isnan(self.level)
        fills[:, self.column[numbers]] = terms[:, numbers]
        for column in np.unique(self.column[~numbers]):
            own = self.column == column
            fills[:, column] = self.level[own][terms[:, own].argmax(axis=1)]
        # A model may fail on values that the column never takes, such as a negative count.
        return fills.clip(*self.bounds)[:, None]

    def _conditional(self, scaled: Floats, seen: Bools) -> Floats:
        """Solve on the seen terms or, by the precision matrix, on the hidden if they are fewer."""
        if seen[0].mean() <= 0.5:
            return _solve_within(self.correlation, scaled, seen) @ self.correlation
        return -_solve_within(self.precision, scaled @ self.precision, ~seen)


def _solve_within(matrix: Floats, right: Floats, within: Bools) -> Floats:
    """For each row, solve the part of the system that `within` selects; zero elsewhere."""
    places = np.nonzero(within)[1].reshape(len(within), -1)
    systems = matrix[places[:, :, None], places[:, None, :]]
    solved = np.zeros(right.shape)
    solved[within] = np.linalg.solve(systems, right[within].reshape(*places.shape, 1)).ravel()
    return solved


def _terms(matrix: Floats, column: Ints, level: Floats) -> Floats:
    values = matrix[:, column]
    return np.where(np.isnan(level) | np.isnan(values), values, values == level)


def _mean(matrix: Floats, weights: Floats) -> Floats:
    return np.ma.filled(np.ma.average(np.ma.masked_invalid(matrix), 0, weights), np.nan)


def _commonest(codes: Floats, weights: Floats) -> Floats:
    levels, which = np.unique(codes[~np.isnan(codes)], return_inverse=True)
    return levels[np.argsort(-np.bincount(which, weights[~np.isnan(codes)]), kind="stable")]
