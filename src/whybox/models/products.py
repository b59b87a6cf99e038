"""Terms that join several columns, and their exact division among the players.

A term is a table that is weighed by one factor for each axis. With some factors from the row and
the rest from the background, its mean is again such a term, with fewer axes. So each player's
Shapley value is a sum of terms, whose tables are worked out once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.models.sources import Sources, from_lists

if TYPE_CHECKING:
    from whybox.models.terms import Owners

Factor = np.ndarray  # (rows,) places on its axis, or (rows, places) weights of them


class Product(NamedTuple):
    factors: tuple[int, ...]
    table: Floats  # an axis for each factor, then one for the outputs
    credited: tuple[int, ...]  # the factors whose players it belongs to

    def evaluate(self, factors: list[Factor]) -> Floats:
        """(rows, outputs)."""
        coded, weighed = _by_kind(self.factors, factors)
        table = self.table.transpose(*coded, *weighed, -1)
        found = (
            table[tuple(factors[self.factors[axis]] for axis in coded)] if coded else table[None]
        )
        for axis in weighed:
            found = np.einsum("ri...,ri->r...", found, factors[self.factors[axis]])
        return found

    def mean_over(self, absent: list[int], factors: list[Factor], shares: Floats) -> "Product":
        """What is left when the `absent` factors come from each row of a background in turn."""
        axes = [self.factors.index(factor) for factor in absent]
        coded, weighed = _by_kind(absent, factors)
        mass = shares
        for place in weighed:
            mass = np.einsum("r...,ri->r...i", mass, factors[absent[place]])
        order = [axes[place] for place in (*coded, *weighed)]
        moment = np.zeros((1, *(self.table.shape[axis] for axis in order)))
        places = (np.zeros(len(shares), np.intp), *(factors[absent[place]] for place in coded))
        np.add.at(moment, places, mass)
        table = np.tensordot(self.table, moment[0], (order, range(len(order))))
        left = tuple(factor for factor in self.factors if factor not in absent)
        return Product(left, table, left)

    def divided(self, factors: list[Factor], shares: Floats, players: Ints) -> Iterator["Product"]:
        """Each coalition's worth, with its weight in the Shapley value of each player."""
        speakers = {players[factor]: factor for factor in self.factors}
        count = len(speakers)
        for size in range(1, count + 1):  # the empty one is a constant, which centring removes
            for present in combinations(speakers, size):
                absent = [factor for factor in self.factors if players[factor] not in present]
                worth = self.mean_over(absent, factors, shares) if absent else self
                for player, factor in speakers.items():
                    sign, others = (1, size - 1) if player in present else (-1, size)
                    weight = sign / (count * comb(count - 1, others))
                    yield Product(worth.factors, weight * worth.table, (factor,))


@dataclass(frozen=True, eq=False)
class Products:
    """An estimator whose scores are `intercept` plus products. Its columns are the factors."""

    factors: Callable[[Any], list[Factor]]  # of its input rows
    terms: tuple[Product, ...]
    intercept: Floats

    def sources(self, of_factors: Sources) -> Sources:
        """Those of each term."""
        return from_lists([term.credited for term in self.terms], of_factors.shape[0]) @ of_factors

    def summed(self, inputs: Any, owners: "Owners") -> Floats:
        factors = self.factors(inputs)
        found = np.zeros((owners.count, inputs.shape[0], len(self.intercept)))
        for term, owner in zip(self.terms, owners.of_input, strict=True):
            found[owner] += term.evaluate(factors)
        return found.swapaxes(0, 1)

    def divided(self, background: Any, shares: Floats, players: Ints) -> "Products":
        """The same scores, from terms that each belong to one of the factors' `players`."""
        factors = self.factors(background)
        parts = (part for term in self.terms for part in term.divided(factors, shares, players))
        return replace(self, terms=tuple(parts))


def _by_kind(chosen: Any, factors: list[Factor]) -> tuple[list[int], list[int]]:
    kinds = [factors[factor].ndim for factor in chosen]
    coded, weighed = ([j for j, ndim in enumerate(kinds) if ndim == kind] for kind in (1, 2))
    return coded, weighed
