"""From the games solved for a row to its values against the whole background."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from whybox.core.arrays import Bools, Floats
from whybox.shapley.games import Solved

PRIOR_VISITS = 8  # how many visits it takes to trust covariances as much as variances
CHANCE = 1.3  # a sample's variance may well be short by this factor


class Estimate(NamedTuple):
    values: Floats  # (players, targets)
    std_errors: Floats


class Sample(NamedTuple):
    """The games visited. The first two arrays are (visits,), the others as in `Solved`."""

    weights: Floats  # of their background rows
    stand_for: Floats  # the weight of the unvisited rows that each stands for
    values: Floats  # less any control
    variances: Floats


class Known(NamedTuple):
    """What is known of a row's games over the whole background, without solving them."""

    total: Floats  # (targets,): the mean of a sample's sum over the players
    variance: Floats  # (targets,): of that sum
    movable: Bools  # (players,): the others are zero in every game
    reach: Floats  # (players, targets): the squared deviation that an unvisited game may have


def pool(first: Solved, second: Solved) -> Solved:
    """Two independent solutions of the same games, weighted by the precision of their designs."""
    precisions = first.precisions + second.precisions
    kept = (first.precisions / precisions)[:, None, None]
    return Solved(
        kept * first.values + (1 - kept) * second.values,
        kept**2 * first.variances + (1 - kept) ** 2 * second.variances,
        precisions,
    )


def whole_mean(weights: Floats, solved: Solved) -> Estimate:
    """For a background that was visited in full: only the coalitions were sampled."""
    return Estimate(_sum(weights, solved.values), np.sqrt(_sum(weights**2, solved.variances)))


def sample_mean(sample: Sample, known: Known) -> Estimate:
    """For a sample of the background, drawn with unequal chances."""
    weights, movable = sample.weights + sample.stand_for, known.movable[:, None]
    drawn = sample.stand_for / sample.stand_for.sum()
    visits = 1 / np.sum(drawn**2)  # in effect
    mean = _sum(weights, sample.values)
    # Each game's part in the error. A row that was certain to be visited has none.
    parts = weights * sample.stand_for
    spread = np.sqrt(parts)[:, None, None] * (sample.values - _sum(drawn, sample.values))
    sums = spread.sum(axis=1, keepdims=True)
    squares, of_sums = np.sum(spread**2, axis=0), np.sum(sums**2, axis=0)
    # A sample without a large game is no proof that the background has none.
    unseen = movable * np.maximum(np.sum(drawn * parts) * known.reach - squares, 0)

    # The sample's miss of the known total is one more control variate. Players share the miss by
    # regression, pulled towards their variances, so that no share is large when the sums are noise.
    pull = PRIOR_VISITS / visits * (squares + unseen)
    evenly = movable / max(int(movable.sum()), 1)
    shares = _ratio(np.sum(spread * sums, axis=0) + pull, of_sums + pull.sum(axis=0), evenly)
    values = mean + shares * (known.total - mean.sum(axis=0))

    left = (spread - shares * sums) ** 2
    # One more game like those that carry the variance: little, unless they are few.
    heavy = _sum(np.ones(len(left)), left * _ratio(left, left.sum(axis=0), 0.0))
    freedom = max(visits - 1 - visits / (visits + PRIOR_VISITS), 1)
    # Widened so that ±1.96 standard errors is Student's interval.
    between = (left.sum(axis=0) + np.maximum(unseen, heavy)) * visits / freedom
    between *= (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    # What the sample lacks of the known variance lies in rare rows, and may be any player's.
    shown = _sum(weights, (sample.values.sum(axis=1) - known.total) ** 2)
    between += evenly * np.maximum(known.variance - CHANCE * shown, 0) * parts.sum()
    return Estimate(values, np.sqrt(between + _sum(weights * sample.weights, sample.variances)))


def _sum(weights: Floats, by_visit: Floats) -> Floats:
    """Not BLAS, whose rounding may depend on its threads."""
    return np.einsum("v,v...->...", weights, by_visit)


def _ratio(above: Floats, below: Floats, otherwise: Floats | float) -> Floats:
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)
