"""LIME's local regressions, for many rows from one set of samples.

LIME draws its terms independently, and its weight is a product over terms. So they stay
independent under the weights, and as samples grow each coefficient tends to cov(z, y) / var(z):
no row needs a matrix solved. One additive model g, fitted to the samples, serves every row as a
control variate. Its coefficients are known in closed form, and only those of y − g are estimated.
"""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.threads import run_in_parts
from whybox.methods.lime.drawing import Drawn
from whybox.methods.lime.kernels import backfit, local_sums
from whybox.methods.lime.terms import Slope, Term

RIDGE = 1.0  # lime's own penalty, which calms the bins that few samples hit
FEWEST_HITS = 10  # for a bin to have an effect in the additive model
THREAD_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class LocalFits:
    """Each array is (rows, targets, terms), or broadcasts to that."""

    coefficients: Floats
    variances: Floats  # of the coefficients
    z_means: Floats  # weighted, like the rest
    z_variances: Floats
    y_means: Floats
    y_variances: Floats
    unmatched: Bools  # (rows, terms): no sample can tell what the row's value does
    effective_samples: Floats  # (rows,)

    def intercepts(self, coefficients: Floats) -> Floats:
        return self.y_means[..., 0] - (coefficients * self.z_means).sum(axis=-1)

    def r_squared(self, coefficients: Floats) -> Floats:
        explained, whole = (coefficients**2 * self.z_variances).sum(-1), self.y_variances[..., 0]
        return np.divide(explained, whole, out=np.ones_like(whole), where=whole > explained)


@dataclass(frozen=True, eq=False)
class Samples:
    """Scores are held as (y − centre) / scale, which float32 carries at any size of y."""

    keys: Floats  # (terms, samples)
    weights: Floats  # (samples,)
    is_slope: Bools  # (terms,)
    idle: Bools  # (terms,)
    centres: Floats  # (outputs,)
    scales: Floats  # (outputs,)
    scores: Floats  # (outputs, samples)
    residuals: Floats  # (outputs, samples): of the additive model
    starts: Ints  # (terms + 1,): where each term's bins, or its one slope, begin
    shares: Floats  # (bins,) of the background; 0 for a slope
    limits: Floats  # (outputs, bins): the additive model's coefficient for a row in that bin

    @classmethod
    def of(cls, terms: list[Term], drawn: Drawn) -> "Samples":
        keys, scores, weights, idle = drawn
        is_slope = np.array([isinstance(term, Slope) for term in terms])
        shares = [np.zeros(1) if isinstance(term, Slope) else term.shares for term in terms]
        starts = np.cumsum([0, *map(len, shares)])
        sizes, fitted = _sizes(drawn, is_slope, starts)
        centres = scores[0] + np.average(scores - scores[0], 0, weights)  # exact if they are equal
        scales = np.where(np.ptp(scores, axis=0) > 0, np.ptp(scores, axis=0), 1)
        left = np.ascontiguousarray(((scores - centres) / scales).T)
        scaled = left.astype(np.float32)
        effects = np.array([backfit(keys, weights, is_slope, starts, sizes, each) for each in left])
        # Least squares took this share of the noise, and of every effect that it left out.
        residuals = (left / (1 - fitted / len(scores))).astype(np.float32)
        flat = np.concatenate(shares)
        limits = _limits(effects, flat, starts)
        weights = weights.astype(np.float32)
        return cls(
            keys, weights, is_slope, idle, centres, scales, scaled, residuals, starts, flat, limits
        )

    def regress(self, rows: Floats, columns: Ints, n_jobs: int) -> LocalFits:
        """Fit around `rows` of keys, for the outputs that `columns` picks."""
        (w, ww, wy, wyy, wr, v), (wz, wzz, wrz, vz, vzz) = self._sums(rows, columns, n_jobs)
        bins = self.starts[:-1] + np.where(self.is_slope, 0, rows).clip(0).astype(np.intp)
        unmatched = np.where(self.is_slope, np.isnan(rows), wz[:, 0] == 0)
        varies = ((self.shares[bins] < 1) & ~self.idle | unmatched)[:, None]

        z_means = wz / w
        z_spread = np.maximum(wzz - wz * z_means, 0)
        estimates = (wrz - z_means * wr) / (z_spread + RIDGE)
        estimates += self.limits[columns[..., None], bins[:, None]]
        # One more sample, as far off as the outputs spread, keeps an error from looking small
        # because few samples share the bin, or because they all agree.
        y_variances = np.maximum(wyy / w - (wy / w) ** 2, 0)
        noise = np.maximum(vzz - 2 * z_means * vz + z_means**2 * v, 0) + y_variances * ww / w
        scales = self.scales[columns, None]
        return LocalFits(
            coefficients=np.where(varies & ~unmatched[:, None], estimates * scales, 0),
            variances=np.where(varies, noise * (scales / (z_spread + RIDGE)) ** 2, 0),
            z_means=z_means,
            z_variances=z_spread / w,
            y_means=wy / w * scales + self.centres[columns, None],
            y_variances=y_variances * scales**2,
            unmatched=unmatched,
            effective_samples=(w**2 / ww)[:, 0, 0],
        )

    def _sums(self, rows: Floats, columns: Ints, n_jobs: int) -> tuple[Floats, Floats]:
        totals = np.empty((*columns.shape, 6))
        sums = np.empty((*columns.shape, len(self.keys), 5))
        samples = (self.keys, self.weights, self.is_slope, self.scores, self.residuals)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            local_sums(samples, rows[part], columns[part], totals[part], sums[part])

        run_in_parts(work, len(rows), n_jobs, least=1 + THREAD_CELLS // self.keys.size)
        return np.moveaxis(totals, -1, 0)[..., None], np.moveaxis(sums, -1, 0)


def _sizes(drawn: Drawn, is_slope: Bools, starts: Ints) -> tuple[Floats, int]:
    """Each effect's weighted Σz², infinite if it is left out; and how many are fitted."""

    def squares(weights: Floats) -> Floats:
        return np.concatenate(
            [
                [np.sum(weights * keys**2)] if slope else np.bincount(keys.astype(int), weights, n)
                for keys, slope, n in zip(drawn.keys, is_slope, np.diff(starts), strict=True)
            ]
        )

    sizes = squares(drawn.weights)
    hits = sizes if drawn.weights.min() == 1 else squares(np.ones_like(drawn.weights))
    kept = (hits >= FEWEST_HITS) & ~drawn.idle.repeat(np.diff(starts))
    kept[np.argsort(-sizes, kind="stable")[len(drawn.weights) // 2 :]] = False
    # A term with all its bins fitted shares one parameter with the intercept.
    whole = np.logical_and.reduceat(kept | (sizes == 0), starts[:-1]) & ~is_slope
    return np.where(kept, sizes, np.inf), int(kept.sum() - whole.sum())


def _limits(effects: Floats, shares: Floats, starts: Ints) -> Floats:
    """A bin's effect, less the mean effect of its term's other bins."""
    means = np.add.reduceat(effects * shares, starts[:-1], axis=1).repeat(np.diff(starts), axis=1)
    return (effects - means) / np.where(shares < 1, 1 - shares, 1)
