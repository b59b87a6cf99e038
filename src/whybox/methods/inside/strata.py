"""Which background rows a visit takes: one from each of `PAIRS` strata of the score."""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.orders import PAIRS

BANDS = 4  # runs of strata, in each of which the link is given one slope


@dataclass(frozen=True, eq=False)
class Strata:
    """The rows lie side by side on [0, 1], by score, each as long as its chance of a draw."""

    order: Ints
    ends: Floats  # (rows,): in that order
    ratios: Floats  # (rows,): each row's weight over its chance

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> "Strata":
        # Half of the draws go by distance from the usual score, so rare extremes are seen.
        order = np.lexsort([scores.max(axis=1), scores.argmax(axis=1)])
        usual = scores[order[np.searchsorted(weights[order].cumsum(), 0.5)]]
        distance = np.abs(scores - usual).sum(axis=1)
        chances = weights * (1 + distance / (weights @ distance or 1))
        chances /= chances.sum()
        return cls(order, chances[order].cumsum(), weights / chances)

    def draw(self, spots: Floats) -> Ints:
        """(visits, PAIRS) rows, from as many uniform numbers."""
        return self.order[np.searchsorted(self.ends[:-1], (np.arange(PAIRS) + spots) / PAIRS)]

    def bands(self) -> list[tuple[Ints, Floats]]:
        """The rows of each band, and the part of their weight that lies in it."""
        starts = np.arange(BANDS)[:, None] / BANDS
        edges = np.append(0, self.ends).clip(starts, starts + 1 / BANDS)
        ratios = self.ratios[self.order]
        return [(self.order[part > 0], (part * ratios)[part > 0]) for part in np.diff(edges)]
