"""Links: picklable functions from (n, margins) to (n, outputs), which leave their input alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.scale import Scale

Link = Callable[[Floats], Floats]

exp: Link = Scale.LOG.inverse
logistic: Link = Scale.LOG_ODDS.inverse


def softmax(margins: Floats) -> Floats:
    # With classes on the first axis, NumPy reduces whole rows at a time: several times faster.
    powers = np.array(margins.T, order="C")
    powers -= powers.max(axis=0)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=0)
    return powers.T


def probabilities(margins: Floats) -> Floats:
    """Of the positive class from its log-odds, or of every class from their margins."""
    return logistic(margins) if margins.shape[1] == 1 else softmax(margins)


def normalised(scores: Floats, even: bool = True) -> Floats:
    """Shares that sum to 1. Where all scores are 0, they are `even` or else stay 0."""
    totals = scores @ np.ones((scores.shape[1], 1))
    shares = np.full_like(scores, even / scores.shape[1])
    return np.divide(scores, totals, shares, where=totals != 0)


@dataclass(frozen=True, eq=False)
class Affine:
    matrix: Floats  # (margins, outputs)
    shift: Floats | float = 0.0

    def __call__(self, margins: Floats) -> Floats:
        return np.dot(margins, self.matrix) + self.shift


@dataclass(frozen=True, eq=False)
class Chain:
    first: Link
    second: Link

    def __call__(self, margins: Floats) -> Floats:
        return self.second(self.first(margins))


@dataclass(frozen=True, eq=False)
class Beside:
    """Each link on its own run of the margins. None passes a run on as it is."""

    links: tuple[Link | None, ...]
    sizes: tuple[int, ...]

    def __call__(self, margins: Floats) -> Floats:
        runs = zip(self.links, np.split(margins, np.cumsum(self.sizes)[:-1], axis=1), strict=True)
        return np.hstack([run if link is None else link(run) for link, run in runs])
