"""The linear map from a game's outputs on some coalitions to its Shapley values.

For a game v of q players with total Δ = v(all) − v(none), a pair of coalitions gives

    y(S) = (v(S) − v(not S)) / 2 − Δ (|S| / q − 1/2),

and the estimate is Δ / q + Σ y(S) · weights[S]. Players take the design's seats at random.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import comb, roots_sh_legendre

from whybox.core.arrays import Bools, Floats
from whybox.shapley.coalitions import size_shares

# Outputs of coalitions that differ in a share d of the players have the prior covariance
# Σ weight · exp(−rate · d): mostly low-order interactions, with a rough remainder.
PRIOR = ((1.0, 1.0), (4.0, 0.02), (30.0, 0.001))  # (rate, weight)
JITTER = 1e-9
MOST_PROBES = 32  # of each kind
QUADRATURE = roots_sh_legendre(24)


def exact_weights(coalitions: Bools) -> Floats:
    """The Shapley formula, for one coalition of every pair."""
    players = coalitions.shape[1]
    sizes = coalitions.sum(axis=1, keepdims=True)
    factors = 2 / (comb(players - 2, sizes - 1) * (players - 1))
    return factors * (coalitions - sizes / players)


def sampled_weights(coalitions: Bools) -> tuple[Floats, Floats, float]:
    """The weights with the least error under `PRIOR`, among those that are unbiased for every
    game and exact for games with no interaction above pairs.

    Also returns probes, and the prior's squared error. Probes are contrasts that vanish on such
    games, scaled so that Σ (y · probe)² estimates the squared error on the game at hand.
    """
    centred = coalitions - coalitions.mean(axis=1, keepdims=True)  # (pairs, players)
    covariance, with_values, of_values = _prior(coalitions)
    cross = with_values[:, None] * centred
    whiten = dtrtri(np.linalg.cholesky(covariance + JITTER * np.eye(len(centred))), lower=1)[0]
    # One seat is redundant, since each centred row adds up to zero.
    basis, triangle = np.linalg.qr(whiten @ centred[:, 1:])
    regression = np.linalg.solve(triangle, basis.T @ whiten).T
    regression = np.pad(regression, ((0, 0), (1, 0)))
    regression -= regression.mean(axis=1, keepdims=True)

    residual = whiten - basis @ (basis.T @ whiten)
    free = residual.T @ residual  # weights in its range keep the exactness
    weights = _without_bias(regression + free @ cross, free, coalitions)
    error = of_values + np.sum(weights * (covariance @ weights - 2 * cross))

    # Whitened residuals overstate the error on smooth games and understate it on rough ones, and
    # leave-one-out residuals do the reverse. This blend is within about a tenth on both.
    blend = ((residual.T, basis, 0.25), (free, np.linalg.qr(centred[:, 1:])[0], 0.75))
    probes = [
        _probes(contrasts, null, covariance) * np.sqrt(share * error)
        for contrasts, null, share in blend
    ]
    return weights, np.hstack(probes), float(error)


def _probes(contrasts: Floats, null: Floats, covariance: Floats) -> Floats:
    """A few mixes of `contrasts`, which ignore the directions `null`, of total variance one."""
    count = min(MOST_PROBES, len(null) - null.shape[1])
    directions = np.random.default_rng(0).standard_normal((len(null), count))
    probes = contrasts @ np.linalg.qr(directions - null @ (null.T @ directions))[0]
    return probes / np.sqrt(np.sum(probes * (covariance @ probes)))


def _without_bias(weights: Floats, free: Floats, coalitions: Bools) -> Floats:
    """The nearest weights that give the Shapley value on average over the seatings.

    That average depends only on Σ weights[S] · centred S within each size, which must be 1.
    """
    players = coalitions.shape[1]
    sizes = coalitions.sum(axis=1, keepdims=True)
    centred = coalitions - sizes / players
    classes = (sizes == np.arange(1, players // 2 + 1)).astype(float)  # (pairs, classes)
    lacking = size_shares(players) - classes.T @ np.sum(weights * centred, axis=1)
    effects = classes.T @ (free * (centred @ centred.T)) @ classes
    # Exactness already fixes the sum over the classes, so the first follows from the rest.
    steps = np.linalg.solve(effects[1:, 1:], lacking[1:])
    return weights + free @ ((classes[:, 1:] @ steps)[:, None] * centred)


def _prior(coalitions: Bools) -> tuple[Floats, Floats, float]:
    """Under `PRIOR`: the covariance of y; that of y(S) with a member's value, less that with an
    outsider's; and the summed variance of the centred values.

    The covariance is a product over players, so its Shapley values are integrals of products.
    """
    players = coalitions.shape[1]
    sizes = coalitions.sum(axis=1, keepdims=True)
    members = np.vstack([coalitions, np.ones(players)])  # the full coalition comes last
    apart = members @ (1 - members).T
    apart = (apart + apart.T).astype(np.intp)
    t, dt = QUADRATURE
    agree = np.outer(t, t) + np.outer(1 - t, 1 - t)

    by_distance, with_values, of_values = np.zeros(players + 1), np.zeros(len(sizes)), 0.0
    for rate, weight in PRIOR:
        r = np.exp(-rate / players)
        by_distance += weight * r ** np.arange(players + 1)
        inside, outside = r + t * (1 - r), 1 - t * (1 - r)
        others = inside ** (sizes - 1) * outside ** (players - sizes - 1)
        with_values += weight * (1 - r * r) * others @ dt
        others = (agree + r * (1 - agree)) ** (players - 2)
        of_values += weight * (players - 1) * (1 - r * r) * dt @ others @ dt

    odd = ((by_distance - by_distance[::-1]) / 2)[apart]
    tilt = 2 * sizes / players - 1
    odd = odd[:-1] - tilt * odd[-1]
    return odd[:, :-1] - odd[:, -1:] * tilt.T, with_values, of_values
