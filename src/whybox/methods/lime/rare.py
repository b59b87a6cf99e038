"""Finds where the model does something rare and large, so that LIME can draw more samples there.

A sample is one quantile for each term. A *box* allows each of a few terms some cells of quantiles.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from whybox.core.arrays import Bools, Floats

TAIL = expit(np.arange(-14, -4, 0.5))
EDGES = np.concatenate([[0], TAIL, np.arange(2, 63) / 64, 1 - TAIL[::-1], [1]])
WIDTHS = np.diff(EDGES)
MIDDLES, USUAL = EDGES[1:] - WIDTHS / 2, np.array([0.125, 0.375, 0.625, 0.875])

ODD = 5.0  # standard deviations of the output
WORTH = 1e-3  # of its variance, for a box to get samples
MOST_BOXES, MOST_TERMS = 12, 8
PATIENCE = 2  # odd samples in a row that lead to no such box


@dataclass(frozen=True, eq=False)
class Box:
    cells: dict[int, Bools]  # by term

    @property
    def chance(self) -> float:
        return float(np.prod([WIDTHS[allowed].sum() for allowed in self.cells.values()]))

    def holds(self, quantiles: Floats) -> Bools:
        """(samples,), for (terms, samples)."""
        inside = np.ones(quantiles.shape[1], bool)
        for term, allowed in self.cells.items():
            inside &= allowed[EDGES[1:-1].searchsorted(quantiles[term], "right")]
        return inside

    def draw(self, rng: np.random.Generator, terms: int, size: int) -> Floats:
        quantiles = rng.random((terms, size))
        for term, allowed in self.cells.items():
            cells = rng.choice(len(WIDTHS), size, p=WIDTHS * allowed / WIDTHS[allowed].sum())
            quantiles[term] = EDGES[cells] + WIDTHS[cells] * quantiles[term]
        return quantiles


def scouts(rng: np.random.Generator, terms: int, size: int) -> Floats:
    """Samples in which some terms lie far out in a tail."""
    far = rng.random((terms, size)) < rng.random(size)
    return np.where(far, expit(rng.uniform(-12, 12, far.shape)), rng.random(far.shape))


def find_boxes(oddness: Callable[[Floats], Floats], quantiles: Floats, odd: Floats) -> list[Box]:
    """Boxes around the samples that are `odd`: far from the usual output, by `oddness`."""
    boxes: list[Box] = []
    quantiles, odd, in_vain = quantiles[:, odd > ODD], odd[odd > ODD], 0
    while len(odd) and len(boxes) < MOST_BOXES and in_vain < PATIENCE:
        # Of the largest, take the least extreme: it is the likeliest to have a single cause.
        extreme = np.abs(logit(quantiles.clip(EDGES[1], EDGES[-2]))).sum(axis=0)
        anchor = np.where(odd > odd.max() / 4, extreme, np.inf).argmin()
        box = _box_around(oddness, quantiles[:, anchor], odd[anchor] / 2)
        worth = 0 < len(box.cells) <= MOST_TERMS and box.chance * odd[anchor] ** 2 > WORTH
        boxes += [box] * int(worth)
        in_vain = 0 if worth else in_vain + 1
        left = ~box.holds(quantiles) if box.cells else np.arange(len(odd)) != anchor
        quantiles, odd = quantiles[:, left], odd[left]
    return boxes


def _box_around(oddness: Callable[[Floats], Floats], anchor: Floats, least: float) -> Box:
    """The cells in which each term can lie, with the others as in `anchor`, and stay as odd."""

    def stays(terms: list[int], tried: Floats) -> Bools:
        quantiles = np.tile(anchor[:, None, None], (1, len(terms), len(tried)))
        quantiles[terms, range(len(terms))] = tried
        return (oddness(quantiles.reshape(len(anchor), -1)) > least).reshape(len(terms), -1)

    needed = np.flatnonzero(~stays(list(range(len(anchor))), USUAL).all(axis=1)).tolist()
    if not 0 < len(needed) <= MOST_TERMS:
        return Box({})
    allowed = stays(needed, MIDDLES)
    allowed[range(len(needed)), EDGES[1:-1].searchsorted(anchor[needed], "right")] = True
    # A threshold lies somewhere between two cells' middles.
    widened = [np.convolve(cells, np.ones(3), "same") > 0 for cells in allowed]
    return Box(dict(zip(needed, widened, strict=True)))
