"""Shapley's weights, a! b! / (a + b + 1)! = ∫₀¹ tᵃ (1 − t)ᵇ dt, as quadrature and as a table."""

from functools import cache
from math import comb, lcm

import numpy as np

from whybox.core.arrays import Floats
from whybox.trees.compiled import routine

# With up to EXACT_SLOTS players, every weight times SCALE is a whole number. Sums of them are then
# exact in float64, so two ways of summing give the very same bits.
EXACT_SLOTS = 18
SCALE = lcm(*range(1, EXACT_SLOTS + 1))


@cache
def quadrature(slots: int) -> Floats:
    """(2, points): Gauss-Legendre nodes and weights on [0, 1], exact below degree `slots`."""
    points, weights = np.polynomial.legendre.leggauss((slots + 1) // 2)
    return np.array([(points + 1) / 2, weights / 2])


@cache
def scaled_weights(slots: int) -> Floats:
    """SCALE times the weight at [a, b], for a + b below `slots`. At -1 and -2 it is zero."""
    table = np.zeros((slots + 3, slots + 3))
    for a in range(slots):
        table[a, : slots - a] = [SCALE / ((a + b + 1) * comb(a + b, a)) for b in range(slots - a)]
    return table


@routine
def sway(reach: float, t: float) -> tuple[float, float]:
    """How a player's presence changes the chance of a path, as a part of that chance.

    The player is present with probability t. The first is for a row that meets the path's
    conditions on the player, and the second for a row that misses one.
    """
    return (1 - reach) / (t + reach * (1 - t)), 1 / (t - 1)
