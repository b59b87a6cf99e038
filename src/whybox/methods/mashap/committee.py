"""Several surrogates, each with a fold of the rows held out and a seed of its own.

Their mean is the explanation, their spread is the Rashomon effect, and every row has a member
that did not train on it.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.log import Log
from whybox.methods.mashap.member import Member, MemberGame
from whybox.methods.mashap.stage import fit_stages
from whybox.methods.mashap.surrogate import GREEDY, Trainer
from whybox.methods.mashap.terms import Terms, by_promise
from whybox.methods.protocol import Problem

MOST_ROWS = 200_000  # a random sample of a longer log trains as good a surrogate
STAGE_ROWS, FIDELITY_ROWS = 10_000, 5_000
# A log cannot tell correlated columns apart. Surrogates that choose among them in different ways
# disagree where that matters; those of one style would agree on the same mistake.
CAUTIONS = (0.2, 100.0, 0.2, 5.0, 100.0)
AT_RANDOM = {"feature_fraction_bynode": 0.7, "extra_trees": True}
STYLES = (AT_RANDOM, GREEDY, GREEDY, {"feature_fraction": 0.4}, AT_RANDOM)
MOST_TERMS = 1_500
BENT_COLUMNS, TREE_COLUMNS = 48, 64  # of a wide table, the most promising
FEWEST_DISTINCT = 20  # rows, for a member to do without some of them
FEW_REPEATS = 0.1  # a smaller share of the rows hardly flatters the held-out figures


@dataclass(frozen=True, eq=False)
class Committee:
    members: tuple[Member, ...]
    log: Log  # the rows learnt from
    folds: Ints  # (rows,): the member that did not train on each
    logged: bool  # the rows come from a log, where one case may appear many times
    terms: Terms  # what the additive stages were made of

    @classmethod
    def fit(
        cls, trainer: Trainer, log: Log, size: int | None, logged: bool, staged: bool
    ) -> "Committee":
        """With no `size`, small logs get more folds, so that each member sees most of them."""
        rows = len(log.rows)
        size = size or (5 if rows < 5_000 else 3 if rows < 20_000 else 2)
        log, folds = _dealt(log, size, logged, trainer.seed)
        some, scores = log.rows[:STAGE_ROWS], log.scores[:STAGE_ROWS]
        ranked: Ints = np.arange(some.matrix.shape[1])
        if staged and len(ranked) > BENT_COLUMNS:
            ranked = by_promise(some, scores)
        terms = Terms.of(some, ranked if staged else ranked[:0], BENT_COLUMNS, MOST_TERMS)
        cautions = np.resize(CAUTIONS if logged else 0.0, size).tolist()
        stages = fit_stages(terms, some.matrix, scores, folds[:STAGE_ROWS], cautions)
        columns = np.sort(ranked[:TREE_COLUMNS]) if staged else ranked
        members = _trained(trainer, log, folds, [Member(own, columns) for own in stages], logged)
        exact = all(stage.exact for stage in stages[0])
        return cls(members, log, folds, logged, terms[terms.plain] if exact else terms)

    def continued(self, trainer: Trainer, log: Log) -> "Committee":
        """Each member with more trees, fitted to the new rows."""
        log, folds = _dealt(log, len(self.members), self.logged, trainer.seed)
        members = _trained(trainer, log, folds, self.members, self.logged)
        return replace(
            self, members=members, log=self.log + log, folds=np.append(self.folds, folds)
        )

    def games(self, problem: Problem, by_paths: bool) -> list[MemberGame]:
        size = len(self.members)
        return [each.game(problem, fold, size, by_paths) for fold, each in enumerate(self.members)]

    def held_out(self, matrix: Floats, guesses: Floats) -> Floats:
        """From (members, rows, ...) guesses, those of the members that never saw each row."""
        (known, first), keys = self._known, _fingerprints(matrix)
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        trained = np.flatnonzero(known[places] == keys)
        chosen = guesses.mean(axis=0)
        chosen[trained] = guesses[self.folds[first[places[trained]]], trained]
        return chosen

    def held_out_r2(self, games: Sequence[MemberGame]) -> float:
        some = np.random.default_rng(0).permutation(len(self.folds))[:FIDELITY_ROWS]
        log, folds, left = self.log[some], self.folds[some], 0.0
        for fold, game in enumerate(games):
            own = log[folds == fold]
            left += np.sum((own.scores - game.predict(own.rows.matrix)) ** 2)
        return float(1 - left / (len(folds) * log.scores.var(axis=0).sum() or np.inf))

    @cached_property
    def _known(self) -> tuple[Ints, Ints]:
        """Rows are known by their content, so that it does not matter in which batch they come."""
        return np.unique(_fingerprints(self.log.rows.matrix), return_index=True)


def _dealt(log: Log, size: int, logged: bool, seed: int) -> tuple[Log, Ints]:
    """The rows to learn from, shuffled, and the fold of each."""
    order = np.random.default_rng(seed).permutation(len(log.rows))[:MOST_ROWS]
    log = log[order]
    units = _units(log.rows.matrix) if logged else np.arange(len(order))
    return log, units % size if size > 1 else np.full(len(order), -1)


def _trained(
    trainer: Trainer, log: Log, folds: Ints, members: Sequence[Member], logged: bool
) -> tuple[Member, ...]:
    def train(fold: int) -> Member:
        style = STYLES[fold % len(STYLES)] if logged else GREEDY
        n_jobs = trainer.n_jobs // len(members) or 1
        own = replace(trainer, seed=trainer.seed + fold, n_jobs=n_jobs, style=style)
        return members[fold].trained(own, log, folds == fold)

    with ThreadPoolExecutor(trainer.n_jobs) as pool:
        return tuple(pool.map(train, range(len(members))))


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
