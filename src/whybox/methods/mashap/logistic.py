"""Shapley values of the logistic function of a sum of effects, by a fixed set of orders.

The worth of a coalition depends on a row only through the sum of its members' effects. So it is
tabulated once against that sum, with the background averaged in, and a row costs only look-ups.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from whybox.core.arrays import Floats, Ints
from whybox.core.compiled import compiled

POINTS = 128  # of a table. They are evenly spaced in t / (reach + |t|), and so cover all sums t
FILLS = 256  # background rows for each order
MOST_STEPS = 2**14
BLOCK = 512


@dataclass(frozen=True, eq=False)
class LogisticGame:
    orders: Ints  # (orders, steps)
    worths: Floats  # (orders, steps + 1, POINTS)
    reach: float
    centre: float
    base_value: float

    @classmethod
    def of(
        cls,
        effects: Floats,
        playing: Ints,
        centre: float,
        weights: Floats | None,
        count: int,
        seed: int,
    ) -> "LogisticGame":
        """`effects`, (players, background rows), have mean 0. `centre` is the mean log-odds."""
        rng, sums = np.random.default_rng(seed), effects.sum(axis=0)
        pairs = max(1, min(count, MOST_STEPS // max(len(playing), 1)) // 2)
        half = rng.permuted(np.tile(playing, (pairs, 1)), axis=1)
        orders = np.vstack([half, half[:, ::-1]])
        # Each order has its own rows, spread evenly over the background's scores.
        ranked = np.argsort(sums)
        shares = np.cumsum(np.ones(len(sums)) if weights is None else weights[ranked])
        offsets = (rng.permutation(len(orders))[:, None] + 0.5) / len(orders)
        fills = ranked[np.searchsorted(shares / shares[-1], (np.arange(FILLS) + offsets) / FILLS)]
        reach = 2 + float(np.median(np.abs(sums[fills])))
        even = np.linspace(-1, 1, POINTS) * (1 - 1e-9)
        grid = reach * even / (1 - np.abs(even))
        masses = np.zeros((len(orders), len(playing) + 1, POINTS))
        _spread(effects, sums, orders, fills, reach, masses)
        worths = masses @ expit(centre + grid[:, None] + grid) / FILLS
        base = float(np.average(expit(centre + sums), weights=weights))
        return cls(orders, worths, reach, centre, base)

    def values(self, effects: Floats) -> Floats:
        """(players, rows), like `effects`."""
        values = np.zeros_like(effects)
        _walk(effects, self.orders, self.worths, self.reach, values)
        values /= len(self.orders)
        # What the tables' rounding leaves is shared out, so that the values add up.
        gap = expit(self.centre + sum(effects)) - self.base_value - sum(values)
        sizes = np.abs(values)
        return values + sizes * (gap / np.maximum(sum(sizes), 1e-300))


@compiled()
def _place(total: float, reach: float) -> tuple[int, float]:
    place = (total / (reach + abs(total)) + 1) * ((POINTS - 1) / 2)
    low = min(int(place), POINTS - 2)
    return low, place - low


@compiled()
def _spread(
    effects: Floats, sums: Floats, orders: Ints, fills: Ints, reach: float, masses: Floats
) -> None:
    """How the sum of the absent players' effects is distributed, at each step of each order."""
    for order in range(len(orders)):
        for fill in fills[order]:
            absent = sums[fill]
            for step in range(orders.shape[1] + 1):
                if step:
                    absent -= effects[orders[order, step - 1], fill]
                low, beyond = _place(absent, reach)
                masses[order, step, low] += 1 - beyond
                masses[order, step, low + 1] += beyond


@compiled()
def _walk(effects: Floats, orders: Ints, worths: Floats, reach: float, values: Floats) -> None:
    present, last = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, effects.shape[1], BLOCK):
        for order in range(len(orders)):
            present[:] = 0
            last[:] = worths[order, 0, POINTS // 2 - 1 : POINTS // 2 + 1].mean()
            for step, player in enumerate(orders[order]):
                table, own = worths[order, step + 1], effects[player, start : start + BLOCK]
                gains = values[player, start : start + BLOCK]
                for row in range(len(own)):
                    present[row] += own[row]
                    low, beyond = _place(present[row], reach)
                    worth = table[low] + beyond * (table[low + 1] - table[low])
                    gains[row] += worth - last[row]
                    last[row] = worth
