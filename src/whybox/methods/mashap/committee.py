"""Several surrogates, each with a fold of the rows held out and a seed of its own.

Their mean is the explanation, their spread is the Rashomon effect, and every row has a member
that did not train on it.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.log import Log
from whybox.methods.mashap.surrogate import Surrogate, Trainer

MOST_ROWS = 200_000  # a random sample of a longer log trains as good a surrogate
FEWEST_DISTINCT = 20  # rows, for a member to do without some of them
FEW_REPEATS = 0.1  # a smaller share of the rows hardly flatters the held-out figures


@dataclass(frozen=True, eq=False)
class Committee:
    members: tuple[Surrogate, ...]
    log: Log  # the rows learnt from
    folds: Ints  # (rows,): the member that did not train on each
    logged: bool  # the rows come from a log, where one case may appear many times

    @classmethod
    def fit(cls, trainer: Trainer, log: Log, size: int | None, logged: bool = False) -> "Committee":
        """With no `size`, small logs get more folds, so that each member sees most of them."""
        rows = len(log.rows)
        size = size or (5 if rows < 5_000 else 3 if rows < 20_000 else 2)
        return cls._train(trainer, log, (None,) * size, logged)

    def continued(self, trainer: Trainer, log: Log) -> "Committee":
        """Each member with more trees, fitted to the new rows."""
        new = self._train(trainer, log, self.members, self.logged)
        return replace(new, log=self.log + new.log, folds=np.append(self.folds, new.folds))

    @classmethod
    def _train(
        cls, trainer: Trainer, log: Log, start: tuple[Surrogate | None, ...], logged: bool
    ) -> "Committee":
        order = np.random.default_rng(trainer.seed).permutation(len(log.rows))[:MOST_ROWS]
        log = Log(log.rows[order], log.scores[order])
        units = _units(log.rows.matrix) if logged else np.arange(len(order))
        folds = units % len(start) if len(start) > 1 else np.full(len(order), -1)

        def member(fold: int) -> Surrogate:
            own = replace(
                trainer, seed=trainer.seed + fold, n_jobs=trainer.n_jobs // len(start) or 1
            )
            return own.fit(log.rows, log.scores, folds == fold, start[fold])

        with ThreadPoolExecutor(trainer.n_jobs) as pool:
            members = tuple(pool.map(member, range(len(start))))
        return cls(members, log, folds, logged)

    def fold_finder(self) -> "FoldFinder":
        keys, first = np.unique(_fingerprints(self.log.rows.matrix), return_index=True)
        return FoldFinder(keys, self.folds[first])


@dataclass(frozen=True, eq=False)
class FoldFinder:
    """Knows training rows by their content, so that it does not matter in which batch they come."""

    keys: Ints  # ascending
    folds: Ints

    def held_out(self, matrix: Floats, guesses: Floats) -> Floats:
        """From (members, rows, ...) guesses, those of the members that never saw each row."""
        keys = _fingerprints(matrix)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        trained = np.flatnonzero(self.keys[places] == keys)
        chosen = guesses.mean(axis=0)
        chosen[trained] = guesses[self.folds[places[trained]], trained]
        return chosen


def _units(matrix: Floats) -> Ints:
    """A number for each row, shared by its copies: a member that learnt one has seen them all.

    Where the rows fill much of the grid of their columns' values, new rows are copies too, and
    holding out all copies of a row would only leave holes in the grid.
    """
    units, distinct = pd.factorize(_fingerprints(matrix))
    if FEWEST_DISTINCT <= len(distinct) < (1 - FEW_REPEATS) * len(matrix):
        grid = math.prod(len(pd.unique(column)) for column in matrix.T)
        if grid > 10 * len(distinct):
            return units
    return np.arange(len(matrix))


def _fingerprints(matrix: Floats) -> Ints:
    return pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False).to_numpy()
