"""The additive stage: a curve for each column, summed, and for probabilities perhaps squashed.

Trees follow a slope in steps, and take them on whichever correlated column is at hand. A
regression finds the column that the slope belongs to. The trees then learn only what it leaves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, logit

from whybox.core.arrays import Floats, Ints
from whybox.core.log import Log
from whybox.core.players import Players
from whybox.methods.mashap.logistic import LogisticGame
from whybox.methods.mashap.terms import Basis, Curve

EXACT = 1e-5  # a linear fit that leaves less of the variance is the model itself
ROUNDING = 1e-11  # the least noise, beside the sum of squares, that a float64 solve can stand
ROUNDS = 6
ORDERS, EXACT_ORDERS = 96, 3_000  # of all members. Their error should be small beside the fit's


@dataclass(frozen=True, eq=False)
class Stage:
    """For one output."""

    curves: tuple[Curve, ...]
    intercept: float
    logistic: bool
    exact: bool
    orders: int  # for a logistic stage's values
    seed: int

    def predict(self, matrix: Floats) -> Floats:
        total = sum((curve(matrix) for curve in self.curves), np.full(len(matrix), self.intercept))
        return expit(total) if self.logistic else total

    def effects(self, matrix: Floats, players: Players) -> Floats:
        """(players, rows)."""
        effects = np.zeros((len(players), len(matrix)))
        for curve in self.curves:
            effects[players.of_column[curve.column]] += curve(matrix)
        return effects


@dataclass(frozen=True, eq=False)
class StageGame:
    stage: Stage
    players: Players
    means: Floats  # (players, 1): of the effects, over the background
    base_value: float
    squashed: LogisticGame | None

    @classmethod
    def of(
        cls, stage: Stage, players: Players, background: Floats, weights: Floats | None
    ) -> "StageGame":
        effects = stage.effects(background, players)
        means = np.average(effects, axis=1, weights=weights)[:, None]
        centre = stage.intercept + float(means.sum())
        if not stage.logistic:
            return cls(stage, players, means, centre, None)
        playing = np.unique(players.of_column[[curve.column for curve in stage.curves]])
        game = LogisticGame.of(effects - means, playing, centre, weights, stage.orders, stage.seed)
        return cls(stage, players, means, game.base_value, game)

    def values(self, matrix: Floats) -> Floats:
        """(rows, players)."""
        effects = self.stage.effects(matrix, self.players) - self.means
        return (effects if self.squashed is None else self.squashed.values(effects)).T


def fit_stages(
    terms: Basis, log: Log, folds: Ints, cautions: Sequence[float]
) -> Iterator[list[Stage]]:
    """For each output, a stage for each member's caution, fitted without that member's fold."""
    design = terms.design(log.rows.matrix)
    links = [False, True] if log.scores.min() >= 0 and log.scores.max() <= 1 else [False]
    for target in log.scores.T:
        fits = [_Regression.of(terms, design, target, link) for link in links]
        best = min(fits, key=lambda fit: fit.loss)
        links = [best.logistic] if np.ptp(target) else links  # classes are alike in this
        yield [best.without(folds, fold, cautions) for fold in range(len(cautions))]


@dataclass(frozen=True, eq=False)
class _Regression:
    """Ridge regression, with each column's penalty set by the evidence (MacKay's updates)."""

    terms: Basis
    data: Floats  # (rows, 1 + terms + 1): a constant, the terms and the target; centred, weighted
    gram: Floats
    means: Floats  # (terms + 1,)
    spreads: Floats  # (1 + terms,): the prior's standard deviations over that of the noise
    logistic: bool
    left: float  # the share of the variance that is not explained; 0 for an exact linear fit
    loss: float  # generalised cross-validation, on the scale of the scores

    @classmethod
    def of(cls, terms: Basis, design: Floats, scores: Floats, logistic: bool) -> "_Regression":
        # Probabilities near 0 or 1 say little about their log-odds, least of all when rounded.
        weights = scores * (1 - scores) + 1e-300 if logistic else np.ones(len(scores))
        weights /= weights.mean()
        data = np.column_stack(
            [design, logit(scores.clip(1e-15, 1 - 1e-15)) if logistic else scores]
        )
        means = weights @ data / len(data)
        data = np.column_stack([np.ones(len(data)), data - means]) * np.sqrt(weights)[:, None]
        gram = data.T @ data
        # One penalty for all plain terms shares a slope evenly among copies of a column.
        rows = weights.sum() ** 2 / (weights**2).sum()
        spreads, used, left = _evidence(gram, np.where(terms.plain, 0, -1), rows)
        exact = left <= EXACT * gram[-1, -1] * (1 - used / rows) ** 2 and used < 0.8 * len(data)
        if not exact:
            spreads, used, left = _evidence(gram, np.where(terms.plain, 0, 1 + terms.columns), rows)
        solved = _solve(gram, spreads)
        total = (design - means[:-1]) @ solved[1:] + solved[0] + means[-1]
        misses = scores - (expit(total) if logistic else total)
        loss = float(misses @ misses) / max(1 - used / len(data), 1e-9) ** 2
        return cls(
            terms, data, gram, means, spreads, logistic, 0.0 if exact else left / gram[-1, -1], loss
        )

    def without(self, folds: Ints, fold: int, cautions: Sequence[float]) -> Stage:
        """A poor fit gains a little from large curves that cancel. A caution taxes their size."""
        # An exact fit needs no check, and would lose the rare levels that only the fold has.
        part, owners = self.data[(folds == fold) & (self.left > 0)], self.terms.columns
        gram = self.gram - part.T @ part
        gram[1:-1, 1:-1] *= 1 + cautions[fold] * self.left * (owners[:, None] == owners)
        solved = _solve(gram, self.spreads)
        intercept = solved[0] + self.means[-1] - self.means[:-1] @ solved[1:]
        orders = (ORDERS if self.left else EXACT_ORDERS) // len(cautions)
        curves = self.terms.summed(solved[1:])
        return Stage(curves, float(intercept), self.logistic, not self.left, orders, fold)


def _evidence(gram: Floats, groups: Ints, rows: float) -> tuple[Floats, float, float]:
    """The `spreads`, the degrees of freedom that they use, and the sum of squares that is left.

    Terms of a group share a spread. Those of group -1 stay out.
    """
    total, live = gram[-1, -1], groups >= 0
    spreads, used, left = np.r_[1.0, live], 0.0, total
    if not (total > 0 and live.any()):
        return spreads, used, left
    for _ in range(ROUNDS):
        kept, factor = _factor(gram, spreads)
        solved, determined = _solve(gram, spreads, (kept, factor)), np.zeros(len(spreads))
        determined[kept] = 1 - (lapack.dtrtri(factor, lower=True)[0] ** 2).sum(axis=0)
        left = max(total - 2 * solved @ gram[-1, :-1] + solved @ gram[:-1, :-1] @ solved, 0)
        used = min(determined.sum(), rows * 0.99)
        noise = max(left / (rows - used), 1e-300)
        squares, freedom = (np.bincount(groups[live], a[1:][live]) for a in (solved**2, determined))
        ratios = np.minimum(squares / freedom.clip(1e-9) / noise, 1 / (ROUNDING * gram[0, 0]))
        spreads[1:][live] = np.sqrt(np.where(freedom > 0.02, ratios, 0))[groups[live]]
    return spreads, used, left


def _factor(gram: Floats, spreads: Floats) -> tuple[Ints, Floats]:
    kept = np.flatnonzero(spreads)
    scaled = gram[np.ix_(kept, kept)] * np.outer(spreads[kept], spreads[kept])
    return kept, np.linalg.cholesky(scaled + np.eye(len(kept)))


def _solve(gram: Floats, spreads: Floats, factored: tuple[Ints, Floats] | None = None) -> Floats:
    kept, factor = factored or _factor(gram, spreads)
    solved = np.zeros(len(spreads))
    solved[kept] = (
        spreads[kept] * lapack.dpotrs(factor, spreads[kept] * gram[kept, -1], lower=True)[0]
    )
    return solved
