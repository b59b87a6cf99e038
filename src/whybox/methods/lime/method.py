"""LIME for tables, with one set of model calls for all rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError
from whybox.methods.lime.drawing import draw
from whybox.methods.lime.fit import LocalFits, Samples
from whybox.methods.lime.terms import Term, terms_of
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.results.record import Declaration
from whybox.shapley.ranks import UNSETTLED, check_settle, estimated_error, rank_excess

FEWEST_SAMPLES = 10
MOST_CELLS = 2**28  # samples × columns: 5 GB during set-up
BATCH_CELLS = 2**30  # rows × samples × terms: about half a second
FORWARD_SELECTION_UP_TO = 6  # features; the lime package changes its rule there too
MOST_ERROR = 0.2
FEWEST_EFFECTIVE_SAMPLES = 30
FINER = (1, 4, 16)  # times the samples, to settle ranks

NOISY = f"Its sampling error is over {MOST_ERROR:.0%} of its values. Raise n_samples."
FAR = "It is far out, and too few samples lie near it. Discretise, or widen the background."
UNMATCHED = "No sample shares its value of {}. Widen the background."


@dataclass(frozen=True)
class Lime:
    """The coefficients of a weighted linear fit around the row, as in the lime package.

    A value is the change in output when a feature is in the row's own quartile or category,
    against when it is not. The base value is the fit's intercept. The values do not add up to the
    prediction. Standard errors are against the limit of infinitely many samples.

    A row is reliable unless no sample shares its value of some feature, fewer than 30 samples
    carry its weight, or its standard errors exceed a fifth of its values (in Euclidean norm).

    Args:
        n_samples: Rows sent to the model, once for all the rows explained. More follow if the
            model seems to ignore a column, or has rare and large outputs.
        top_k: Keep this many features for each row, and give the others 0.
        discretize: With False, a numeric feature's value is its slope for one standard deviation.
        settle: Also draw 4 and 16 times the samples, for rows in which the order of this many
            leading features is not yet certain. A row that never gets there is flagged.

    Examples:
        >>> import numpy as np, whybox as wb
        >>> X = np.random.default_rng(0).integers(2, size=(300, 3))
        >>> wb.explain(lambda X: 2 * X[:, 0], [[1, 1, 0]], X, method=wb.Lime()).values.round(2)
        array([[2., 0., 0.]])
    """

    n_samples: int = 20_000
    top_k: int | None = None
    discretize: bool = True
    settle: int | None = None
    name: ClassVar[str] = "lime"

    def __post_init__(self) -> None:
        check_settle(self.settle)
        if not isinstance(self.n_samples, Integral) or self.n_samples < FEWEST_SAMPLES:
            raise InputError(
                f"n_samples={self.n_samples!r} cannot be used. "
                f"Give a whole number from {FEWEST_SAMPLES}."
            )
        if self.top_k is not None and (not isinstance(self.top_k, Integral) or self.top_k < 1):
            raise InputError(f"top_k={self.top_k!r} cannot be used. Give a whole number from 1.")

    @property
    def declaration(self) -> Declaration:
        meaning = (
            "An effect is how much higher the score is when the feature is in the row's own range "
            "or category than when it is not."
            if self.discretize
            else "A number's effect is the change in the score when it rises by one standard "
            "deviation. Any other feature's is the change from having the row's own value."
        )
        return Declaration(
            "A simple model fitted around each row (LIME)",
            f"{meaning} These effects do not add up to the prediction.",
            "ranking",
            slopes=not self.discretize,
            takes_weights=True,
            against="other values in {}",
            expressive_power="weights of a local linear model",
        )

    def fit(self, problem: Problem) -> "FittedLime":
        rows, width = problem.background.matrix.shape
        if rows < 2:
            raise InputError("LIME cannot learn how columns vary from one row. Give a background.")
        if self.n_samples * width > MOST_CELLS:
            raise InputError(
                f"n_samples={self.n_samples:,} is too many for {width:,} columns. "
                f"Give at most {MOST_CELLS // width:,}."
            )
        terms = terms_of(problem.background, problem.weights, problem.players, self.discretize)
        counts = [self.n_samples * factor for factor in (FINER if self.settle else (1,))]
        return FittedLime(
            terms=terms,
            owners=problem.players.of_column[[term.columns[0] for term in terms]],
            names=problem.players.names,
            samples=[
                Samples.of(terms, draw(terms, problem.score, count, problem.seed))
                for count in counts
                if count * width <= MOST_CELLS
            ],
            settings=self,
            n_jobs=problem.n_jobs,
        )


@dataclass(frozen=True, eq=False)
class FittedLime:
    terms: list[Term]
    owners: Ints  # (terms,), ascending: each term's player
    names: tuple[str, ...]
    samples: list[Samples]  # a row moves on to a larger set while its ranks are not settled
    settings: Lime
    n_jobs: int
    exact = False

    @property
    def diagnostics(self) -> Mapping[str, float]:
        return {"tolerance": MOST_ERROR}

    @property
    def batch_rows(self) -> int:
        cells_a_row = len(self.terms) * max(self.samples[-1].scores.size, 2**12)
        return max(self.n_jobs, BATCH_CELLS // cells_a_row)

    def explain(self, batch: Batch) -> Attribution:
        keys = np.column_stack([term.keys(batch.rows.matrix) for term in self.terms])
        found = self._fit(self.samples[0], keys, batch.targets)
        for samples in self.samples[1:]:
            if (rows := found[3] == UNSETTLED).any():
                finer = self._fit(samples, keys[rows], batch.targets[rows])
                for array, better in zip(found, finer, strict=True):
                    array[rows] = better
        values, base_values, errors, doubts, r_squared, relative = found
        figures = {"local_r2": r_squared, "estimated_error": relative}
        return Attribution(values, base_values, errors, doubts, figures)

    def _fit(self, samples: Samples, keys: np.ndarray, targets: Ints) -> tuple[np.ndarray, ...]:
        fits = samples.regress(keys.astype(np.float32), targets, self.n_jobs)
        kept = self._select(fits)
        coefficients = np.where(kept, fits.coefficients, 0)
        values = self._by_player(coefficients).swapaxes(1, 2)
        errors = np.sqrt(self._by_player(np.where(kept, fits.variances, 0))).swapaxes(1, 2)
        relative = estimated_error(values, errors)
        doubts = np.where(relative > MOST_ERROR, NOISY, "").astype(object)
        if self.settings.settle:
            doubts[rank_excess(values, errors, self.settings.settle) > 1] = UNSETTLED
        doubts[fits.effective_samples < FEWEST_EFFECTIVE_SAMPLES] = FAR
        for row in np.flatnonzero(fits.unmatched.any(axis=1)):
            doubts[row] = UNMATCHED.format(self.names[self.owners[fits.unmatched[row].argmax()]])
        r_squared = fits.r_squared(coefficients).mean(axis=1)
        return values, fits.intercepts(coefficients), errors, doubts, r_squared, relative

    def _by_player(self, by_term: Floats) -> Floats:
        return np.add.reduceat(by_term, np.unique(self.owners, return_index=True)[1], axis=-1)

    def _select(self, fits: LocalFits) -> Bools:
        """The terms to keep. As terms are independent, the kept ones need no second fit."""
        if (top_k := self.settings.top_k) is None:
            return np.array(True)
        if top_k <= FORWARD_SELECTION_UP_TO:
            merit = self._by_player(fits.coefficients**2 * fits.z_variances)
        else:
            merit = np.abs(self._by_player(fits.coefficients))
        ranks = np.argsort(-merit, kind="stable").argsort()
        return (ranks < top_k)[..., self.owners]
