"""From the players' gains along orders to their values and standard errors.

Within a band of the background, a gain in score is near a slope times the gain in margin, whose
mean is known exactly. Only what that control leaves is sampled.
"""

from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats
from whybox.methods.inside.strata import BANDS
from whybox.trees.orders import PAIRS

CHANCE = 3.0  # the standard errors by which a sample may miss a known mean without cause
MORE_GAMES = 2


class Limits(NamedTuple):
    """What the link could do in games that the sample lacks."""

    slopes: Floats  # (2, outputs, margins, players): the least and the greatest
    mixed: Floats  # (outputs, players): the largest gain through mixed columns


class Tally:
    """For some rows that have all had the same number of visits."""

    def __init__(self, known: Floats, limits: Limits, targets: np.ndarray, reach: Floats) -> None:
        """`known`, (rows, BANDS, margins, players), is each band's part of the margins' values.

        `reach`, (rows, margins, players), is each row's own through mixed columns.
        """
        rows, _, margins, players = known.shape
        self.visits, self.targets = 0, targets.shape[1]
        own = (np.abs(limits.slopes).max(axis=0)[targets] * reach[:, None]).sum(axis=2)
        self.known, self.mixed = known, np.maximum(limits.mixed[targets], own)
        self.bounds = limits.slopes[:, targets].swapaxes(0, 1)[:, :, None]
        self.slopes = np.empty((rows, BANDS, self.targets, margins))
        # The targets' residuals, then the margins' gains.
        shape = (rows, BANDS, self.targets + margins, players)
        self.sums = np.zeros((*shape, PAIRS // BANDS))
        self.squares, self.count = np.zeros((2, *shape))

    def add(self, scores: Floats, margins: Floats, ratios: Floats) -> None:
        """Count gains, (visits, targets or margins, players, PAIRS), row after row."""
        rows, targets = len(self.known), self.targets
        gains = np.concatenate([scores, margins], axis=1)
        gains *= (ratios / PAIRS)[:, None, None]
        gains = gains.reshape(rows, -1, *gains.shape[1:3], BANDS, PAIRS // BANDS)
        # To (rows, bands, kinds, visits, players, strata).
        gains = gains.transpose(0, 4, 2, 1, 3, 5).copy()
        flat = gains.reshape(*gains.shape[:3], -1)
        if not self.visits:
            spread = (gains - gains.mean(axis=3, keepdims=True)).reshape(flat.shape)
            moments = spread @ spread[:, :, targets:].swapaxes(2, 3)
            inverse = np.linalg.pinv(moments[:, :, targets:], 1e-4, hermitian=True)
            self.slopes[:] = moments[:, :, :targets] @ inverse
        flat[:, :, :targets] -= np.einsum("rbtm,rbmx->rbtx", self.slopes, flat[:, :, targets:])
        self.visits += gains.shape[3]
        self.sums += gains.sum(axis=3)
        self.squares += np.einsum("rbkvps,rbkvps->rbkp", gains, gains)
        self.count += np.count_nonzero(gains, axis=(3, 5))

    def estimate(self, totals: Floats) -> tuple[Floats, Floats]:
        """(rows, targets, players) values that sum to `totals`, and their standard errors."""
        n, targets = self.visits, self.targets
        means = self.sums.sum(axis=-1) / n
        between = np.einsum("rbkps,rbkps->rbkp", self.sums, self.sums) / n
        variances = (self.squares - between).clip(0) / (n * (n - 1))
        values = (means[:, :, :targets] + self.slopes @ self.known).sum(axis=1)

        # A margin that the sample misses by more than chance lies in rare games, of any slope.
        missed = (means[:, :, targets:] - self.known) ** 2 - CHANCE**2 * variances[:, :, targets:]
        widest = np.abs(self.bounds - self.slopes[:, None, ..., None]).max(axis=1) ** 2 / 4
        unseen = np.einsum("rbtmp,rbmp->rtp", widest, missed.clip(0))
        # A player that was seen in few games gets some more, with the slopes that others met.
        pooled = self.squares.sum(axis=3)
        met = pooled[:, :, :targets] / pooled[:, :, targets:].sum(2, keepdims=True).clip(1e-300)
        met = np.maximum(met, met.mean(axis=1, keepdims=True))[..., None, None]
        one_game = (self.squares / self.count.clip(1))[:, :, targets:] / n**2
        unseen += np.einsum(
            "rbtmp,rbmp->rtp", (MORE_GAMES * met).clip(widest / 1e4, widest), one_game
        )
        unseen += (self.mixed / (2 * n * PAIRS)) ** 2
        variance = variances[:, :, :targets].sum(axis=1) + unseen

        whole = variance.sum(axis=2, keepdims=True)
        shares = variance / np.where(whole > 0, whole, 1)
        return values + shares * (totals - values.sum(axis=2))[..., None], np.sqrt(variance)

    def keep(self, rows: Bools) -> None:
        for name in ("known", "mixed", "bounds", "slopes", "sums", "squares", "count"):
            setattr(self, name, getattr(self, name)[rows])
