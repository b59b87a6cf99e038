"""The ways to solve one game, from the cheapest to enumeration. They depend on no data or seed."""

from bisect import bisect
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.shapley.coalitions import all_pairs, choose_coalitions, every_coalition
from whybox.shapley.weights import exact_weights, sampled_weights

MOST_PLAYERS = 1000  # building a design takes time cubic in its size
MOST_PAIRS = 512  # for the same reason; further precision comes from further visits
MOST_ENUMERATED = 20
MOST_CELLS = 2**25  # of one enumerated game's masked rows
LEAST_PAIRS_A_PLAYER = 1.5  # a third of the pairs are spare, which also measures the error
LEVELS = 34
STRETCH = 1.5  # enumeration is worth this many times the cost of a sample


@dataclass(frozen=True, eq=False)
class Design:
    coalitions: Bools  # (pairs, seats)
    weights: Floats  # (pairs, seats + probes): see `weights.py`
    precision: float  # the worth of one visit against others to the same game; infinite if exact


@lru_cache(maxsize=1024)
def design(seats: int, pairs: int) -> Design:
    if pairs == all_pairs(seats):
        coalitions = every_coalition(seats)
        return Design(coalitions, exact_weights(coalitions), np.inf)
    coalitions = choose_coalitions(seats, pairs)
    weights, probes, error = sampled_weights(coalitions)
    return Design(coalitions, np.hstack([weights, probes]), 1 / error)


@dataclass(frozen=True, eq=False)
class Ladder:
    """The design for a game at each level of effort. Each array is (levels, players + 1).

    A game's players are those on which the two rows differ. The last level enumerates.
    """

    seats: Ints
    pairs: Ints
    costs: Ints  # model rows set aside; more than are used where the design has reached its limit

    @classmethod
    def of(cls, players: int, columns: int) -> "Ladder":
        sizes = np.arange(players + 1).clip(1)
        # Large games of about the same size share a design, and leave a few seats empty.
        step = 2 ** (np.log2(sizes).astype(int) - 3).clip(0)
        seats = (-(-sizes // step) * step).clip(max=players)
        effort = LEAST_PAIRS_A_PLAYER * np.sqrt(2) ** np.arange(LEVELS)[:, None]
        wanted = np.ceil(effort * (seats - 1)).astype(np.int64)
        sampled = np.minimum(wanted, np.maximum(wanted[0], MOST_PAIRS))

        most = min(MOST_ENUMERATED, int(np.log2(MOST_CELLS / columns)))
        every = 2 ** (sizes.clip(max=most) - 1) - 1
        exact = (sizes <= most) & (every <= STRETCH * wanted)
        return cls(
            seats=np.where(exact, sizes, seats),
            pairs=np.where(exact, every, sampled),
            costs=2 * np.where(exact, every, wanted),
        )

    def levels(self, sizes: Ints, least: Ints, allowance: int) -> Ints:
        """Raise all games alike from their `least` levels, while they cost at most `allowance`.

        A game below level 0 is left out, and costs nothing.
        """

        def costs(steps: int) -> Ints:
            return self.costs[(least + steps).clip(0, LEVELS - 1), sizes] * (least + steps >= 0)

        steps = bisect(range(1, 2 * LEVELS), allowance, key=lambda each: costs(each).sum())
        higher = (costs(steps + 1) - costs(steps)).cumsum() <= allowance - costs(steps).sum()
        return np.minimum(least + steps + higher, LEVELS - 1)
