"""What is read from each family of estimators, and the array work that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from whybox.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Owners:
    """The player to which each of an estimator's input columns belongs."""

    of_input: Ints  # (inputs,)
    count: int

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """(inputs, players) of 0 and 1."""
        return sparse.eye_array(self.count, format="csr")[self.of_input]

    def total(self, by_input: Any) -> Floats:
        """Sum a dense or sparse (rows, inputs) into a dense (rows, players)."""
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

    def by_player(self, inputs: Any, owners: Owners) -> Floats:
        """(rows, players, outputs)."""


class Terms(Protocol):
    """An estimator whose scores are `intercept` plus one term for each player."""

    @property
    def intercept(self) -> Floats:
        """(outputs,)."""

    def by_player(self, inputs: Any) -> Floats:
        """(rows, players, outputs)."""


@dataclass(frozen=True, eq=False)
class Summed:
    """Column terms summed into their players."""

    columns: ColumnTerms
    owners: Owners

    @property
    def intercept(self) -> Floats:
        return self.columns.intercept

    def by_player(self, inputs: Any) -> Floats:
        return self.columns.by_player(inputs, self.owners)


def as_matrix(inputs: Any) -> Any:
    """What a pipeline hands to its estimator, as float64. Sparse stays sparse."""
    if sparse.issparse(inputs):
        return sparse.csr_array(inputs, dtype=np.float64)
    return np.asarray(inputs, dtype=np.float64)


def stacked(by_output: list[Floats]) -> Floats:
    """Join (rows, players) arrays on a last axis, without copying a single one."""
    return by_output[0][..., None] if len(by_output) == 1 else np.stack(by_output, axis=-1)
