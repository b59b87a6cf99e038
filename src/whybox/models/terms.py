"""The additive parts of a model: margins that are a constant plus a term for each column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from whybox.core.arrays import Floats, Ints
from whybox.models.products import Products
from whybox.models.sources import Sources, as_lists, from_lists, one_each, sole
from whybox.models.wrappers import transformed


@dataclass(frozen=True, eq=False)
class Owners:
    """The term to which each of an estimator's input columns adds."""

    of_input: Ints  # (inputs,)
    count: int

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """(inputs, terms) of 0 and 1."""
        return one_each(self.of_input, self.count).astype(np.float64)

    def total(self, by_input: Any) -> Floats:
        """Sum a dense or sparse (rows, inputs) into a dense (rows, terms)."""
        if sparse.issparse(by_input):
            return (by_input @ self.matrix).toarray()
        if np.array_equal(self.of_input, np.arange(self.count)):
            return by_input
        return by_input @ self.matrix


class ColumnTerms(Protocol):
    """An estimator whose scores are `intercept` plus one term for each input column."""

    @property
    def intercept(self) -> Floats:
        """(outputs,)."""

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        """(rows, terms, outputs)."""


@dataclass(frozen=True, eq=False)
class Linear:
    """The term of column j is wⱼ xⱼ."""

    weights: Floats  # (outputs, inputs)
    intercept: Floats  # (outputs,)

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        matrix = as_matrix(inputs)
        return by_output([owners.total(matrix * weights) for weights in self.weights])


@dataclass(frozen=True, eq=False)
class Addend:
    """One additive estimator within a model."""

    columns: ColumnTerms
    sources: Sources  # of its columns
    mix: Floats  # (its outputs, margins)
    steps: tuple[Any, ...] = ()  # its own pipeline

    @cached_property
    def term_sources(self) -> Sources:
        columns = self.columns
        return columns.sources(self.sources) if isinstance(columns, Products) else self.sources

    def divided(self, background: Callable[[], Any], shares: Floats) -> "Addend":
        """With each product divided among its players, if each factor has only one."""
        players = sole(self.sources)
        if not isinstance(self.columns, Products) or players.min() < 0:
            return self
        inputs = transformed(self.steps, background())
        return replace(self, columns=self.columns.divided(inputs, shares, players))

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        terms = self.columns.summed(transformed(self.steps, inputs), owners)
        if np.array_equal(self.mix, np.eye(len(self.mix))):
            return terms
        return np.dot(terms.reshape(-1, len(self.mix)), self.mix).reshape(*terms.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class Terms:
    """Margins that are `base` plus terms. Term j is player j's own; `joint` ones follow."""

    addends: tuple[Addend, ...]
    base: Floats  # (margins,)

    @property
    def players(self) -> int:
        return self.addends[0].sources.shape[1]

    @cached_property
    def joint(self) -> list[tuple[int, ...]]:
        """The players of each term that has several, such as debt / income."""
        shared = (each.term_sources[sole(each.term_sources) < 0] for each in self.addends)
        return sorted({players for sources in shared for players in as_lists(sources)})

    @property
    def sources(self) -> Sources:
        """(terms, players). The term of a player that no addend reads has none."""
        is_read = np.any([each.sources.sum(axis=0) for each in self.addends], axis=0)
        own = ([j] if is_read[j] else [] for j in range(self.players))
        return from_lists([*own, *self.joint], self.players)

    def encode(self, inputs: Any) -> Floats:
        """`model.transform`'s rows as (rows, terms, margins)."""
        first, *rest = map(Addend.summed, self.addends, [inputs] * len(self.addends), self.owners)
        return sum(rest, first)

    @cached_property
    def owners(self) -> list[Owners]:
        place = {players: self.players + j for j, players in enumerate(self.joint)}
        found = []
        for addend in self.addends:
            of_input = sole(addend.term_sources)
            shared = addend.term_sources[of_input < 0]
            of_input[of_input < 0] = [place[players] for players in as_lists(shared)]
            found.append(Owners(of_input, self.players + len(place)))
        return found

    def mapped(self, matrix: Floats, shift: Floats | float = 0.0) -> "Terms":
        addends = tuple(replace(each, mix=each.mix @ matrix) for each in self.addends)
        return Terms(addends, self.base @ matrix + shift)

    def after(self, steps: tuple[Any, ...], sources: Sources) -> "Terms":
        addends = tuple(
            replace(each, sources=each.sources @ sources, steps=(*steps, *each.steps))
            for each in self.addends
        )
        return Terms(addends, self.base)


def as_matrix(inputs: Any) -> Any:
    """What a pipeline hands to its estimator, as float64. Sparse stays sparse."""
    if sparse.issparse(inputs):
        return sparse.csr_array(inputs, dtype=np.float64)
    return np.asarray(inputs, dtype=np.float64)


def by_output(terms: list[Floats]) -> Floats:
    """Join (rows, terms) arrays on a last axis, without copying a single one."""
    return terms[0][..., None] if len(terms) == 1 else np.stack(terms, axis=-1)
