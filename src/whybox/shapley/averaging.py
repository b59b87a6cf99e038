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

    @property
    def relative_error(self) -> float:
        """The expected ‖error‖ / ‖values‖."""
        error, size = np.linalg.norm(self.std_errors), np.linalg.norm(self.values)
        return float(error / max(size, error)) if error else 0.0


class Known(NamedTuple):
    """What is known of a row's games over the whole background, without solving them."""

    fills: int
    total: Floats  # (targets,): the mean of a sample's sum over the players
    variance: Floats  # (targets,): of that sum
    movable: Bools  # (players,): the others are zero in every game


def pool(first: Solved, second: Solved) -> Solved:
    """Two independent solutions of the same games, weighted by the precision of their designs."""
    precisions = first.precisions + second.precisions
    kept = (first.precisions / precisions)[:, None, None]
    return Solved(
        kept * first.values + (1 - kept) * second.values,
        kept**2 * first.variances + (1 - kept) ** 2 * second.variances,
        precisions,
    )


def whole_mean(solved: Solved) -> Estimate:
    """For a background that was visited in full: only the coalitions were sampled."""
    std_errors = np.sqrt(solved.variances.sum(axis=0)) / len(solved.values)
    return Estimate(solved.values.mean(axis=0), std_errors)


def sample_mean(samples: Floats, solved: Solved, known: Known) -> Estimate:
    """For a random sample of the background. `samples` are the values less any control."""
    visits = len(samples)
    mean = samples.mean(axis=0)
    spread = samples - mean
    evenly = known.movable[:, None] / max(int(known.movable.sum()), 1)

    # The sample's miss of the known total is one more control variate. Players share the miss by
    # regression, or while the sample is small, by their variances.
    sums = spread.sum(axis=1, keepdims=True)
    squares, of_sums = np.sum(spread**2, axis=0), np.sum(sums**2, axis=0)
    by_variance = _ratio(squares, squares.sum(axis=0), evenly)
    by_regression = _ratio(np.sum(spread * sums, axis=0), of_sums, by_variance)
    trust = visits / (visits + PRIOR_VISITS)
    shares = trust * by_regression + (1 - trust) * by_variance
    values = mean + shares * (known.total - mean.sum(axis=0))

    freedom = visits - 1 - trust
    squares = np.sum((spread - shares * sums) ** 2, axis=0)
    between = (squares + _unseen(squares, solved.values) * known.movable[:, None]) / freedom
    # Widened so that ±1.96 standard errors is Student's interval.
    between *= (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    # What the sample lacks of the known variance lies in rare rows, and may be any player's.
    between += evenly * np.maximum(known.variance - CHANCE * of_sums / (visits - 1), 0)
    between *= 1 / visits - 1 / known.fills
    return Estimate(values, np.sqrt(between + solved.variances.mean(axis=0) / known.fills))


def _unseen(squares: Floats, values: Floats) -> Floats:
    """(targets,): a typical player's squared deviation in one game that it takes part in.

    Without it, a player that seldom differs from the row would look certain for lack of games.
    """
    games = np.count_nonzero(values.any(axis=2), axis=0)
    seen = games > 0
    return np.median(squares[seen] / games[seen, None], axis=0) if seen.any() else squares[0]


def _ratio(above: Floats, below: Floats, otherwise: Floats) -> Floats:
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)
