"""Shapley's weights, a! b! / (a + b + 1)! = ∫₀¹ tᵃ (1 − t)ᵇ dt, as quadrature and as a table."""

from functools import cache
from math import comb, lcm

import numpy as np

from whybox.core.arrays import Floats

# With up to EXACT_SLOTS players, every weight times SCALE is a whole number. Sums of them are then
# exact in float64, so two ways of summing give the very same bits.
EXACT_SLOTS = 18
SCALE = lcm(*range(1, EXACT_SLOTS + 1))


@cache
def quadratures(most: int) -> Floats:
    """At [n - 1, :n], n Gauss-Legendre points on [0, 1] with weights: exact to degree 2n − 1."""
    rules = np.zeros((most, most, 2))
    for count, rule in enumerate(rules, 1):
        rule[:count] = (np.transpose(np.polynomial.legendre.leggauss(count)) + np.array([1, 0])) / 2
    return rules


@cache
def scaled_weights(slots: int) -> Floats:
    """SCALE times the weight at [a, b], for a + b below `slots`. At -1 and -2 it is zero."""
    table = np.zeros((slots + 3, slots + 3))
    for a in range(slots):
        table[a, : slots - a] = [SCALE / ((a + b + 1) * comb(a + b, a)) for b in range(slots - a)]
    return table
