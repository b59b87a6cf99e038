"""Several surrogates, each with a fold of the rows held out and a seed of its own.

Their mean is the explanation, their spread is the Rashomon effect, and every row has a member
that did not train on it.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, product

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.log import Log
from whybox.methods.mashap.stage import Stage, fit_stages
from whybox.methods.mashap.surrogate import MOST_TREES, Surrogate, SurrogateGame, Trainer
from whybox.methods.mashap.terms import Basis

MOST_ROWS = 200_000  # a random sample of a longer log trains as good a surrogate
STAGE_ROWS, FIDELITY_ROWS = 10_000, 5_000
# A log cannot tell correlated columns apart. Surrogates that choose among them in different ways
# disagree where that matters; those of one style would agree on the same mistake.
CAUTIONS = (0.2, 100.0, 5.0, 0.2, 100.0)
ONE_HOT = {"max_cat_to_onehot": 64}
AT_RANDOM = ONE_HOT | {"feature_fraction_bynode": 0.7, "extra_trees": True}
BY_TREE = {"feature_fraction": 0.4, "feature_fraction_bynode": 1}
STYLES: list[Mapping[str, float]] = [AT_RANDOM, ONE_HOT, BY_TREE, {}, AT_RANDOM]
BY_LEVEL = ONE_HOT | {"max_depth": 10, "num_leaves": 32, "feature_fraction_bynode": 0.7}
COARSE = {"max_bin": 15, "bin_construct_sample_cnt": 2_000, "feature_fraction_bynode": 1}
LONG_ROWS, ALL_TREES, FEWEST_TREES = 20_000, 500, 50  # on so many rows, the outputs share the trees
MOST_TERMS = 1_200
BENT_COLUMNS, TREE_COLUMNS = 48, 64  # of a wide table, the most promising
HEAD_START = 1.25  # on a wide table a short fit flatters the stage, which must win by this much
FEWEST_DISTINCT = 20  # rows, for a member to do without some of them
FEW_REPEATS = 0.1  # a smaller share of the rows hardly flatters the held-out figures


@dataclass(frozen=True, eq=False)
class Committee:
    members: Sequence[Surrogate]
    trainers: Sequence[Trainer]
    log: Log  # the rows learnt from
    folds: Ints  # (rows,): the member that did not train on each
    logged: bool  # the rows come from a log, where one case may appear many times
    terms: Basis  # what the additive stages were made of

    @classmethod
    def fit(
        cls, trainer: Trainer, log: Log, size: int | None, logged: bool, staged: bool
    ) -> "Committee":
        """With no `size`, small logs get more folds, so that each member sees most of them."""
        rows = len(log.rows)
        size = size or (5 if rows < 5_000 else 3 if rows < LONG_ROWS else 2)
        if rows >= LONG_ROWS:
            trees = np.clip(ALL_TREES // log.scores.shape[1], FEWEST_TREES, MOST_TREES)
            trainer = replace(trainer, trees=int(trees))
        log, folds = _dealt(log, size, logged, trainer.seed)
        some = log[: STAGE_ROWS if logged else STAGE_ROWS // 2]  # mixed rows tell more
        dealt = folds[: len(some.rows)]
        ranked: Ints = np.arange(log.rows.matrix.shape[1])
        if staged and len(ranked) > BENT_COLUMNS:
            ranked = _by_promise(log[:LONG_ROWS], trainer.seed)
        terms = Basis.of(some.rows, ranked, BENT_COLUMNS, MOST_TERMS)
        bare = Surrogate(np.sort(ranked[:TREE_COLUMNS]) if staged else ranked)
        rest = fit_stages(terms, some, dealt, np.resize(CAUTIONS if logged else 0, size).tolist())
        stages = [next(rest)] if staged else []
        if staged and not logged and size > 1 and trainer.template is None:
            trainer, staged = _audition(trainer, some, dealt == 0, bare, stages[0][0])
        stages = [*stages, *rest] if staged else []
        if stages and all(each[0].exact for each in stages):
            terms = terms[terms.plain]
        starts = [replace(bare, stages=[each[fold] for each in stages]) for fold in range(size)]
        styles = cycle(STYLES if logged else [trainer.style])
        trainers = [
            replace(trainer, seed=trainer.seed + k, style=next(styles)) for k in range(size)
        ]
        return cls(_trained(trainers, log, folds, starts), trainers, log, folds, logged, terms)

    def continued(self, new: Log) -> "Committee":
        """Each member with more trees, fitted to the new rows."""
        new, folds = _dealt(new, len(self.members), self.logged, self.trainers[0].seed)
        members, log = _trained(self.trainers, new, folds, self.members), self.log + new
        return replace(self, members=members, log=log, folds=np.append(self.folds, folds))

    def held_out(self, matrix: Floats, guesses: Floats) -> Floats:
        """From (members, rows, ...) guesses, those of the members that never saw each row."""
        (known, first), keys = self._known, _fingerprints(matrix)
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        trained = np.flatnonzero(known[places] == keys)
        chosen = guesses.mean(axis=0)
        chosen[trained] = guesses[self.folds[first[places[trained]]], trained]
        return chosen

    def held_out_r2(self, games: Sequence[SurrogateGame]) -> float:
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


def _by_promise(log: Log, seed: int) -> Ints:
    """The columns, from the one whose splits gain most in a few coarse trees."""
    scout = Trainer(None, seed, style=COARSE, trees=max(150 // log.scores.shape[1], 30))
    models = scout.fit(log.rows, log.scores, np.zeros(len(log.rows), bool)).models
    return np.argsort(-sum(each.feature_importance("gain") for each in models), kind="stable")


def _audition(
    trainer: Trainer, log: Log, held_out: Bools, bare: Surrogate, stage: Stage
) -> tuple[Trainer, bool]:
    """The trainer, and whether to keep the stage, by short fits to the first output.

    Mixed rows show the model whole, so the best fit is the truest. A model of trees often does
    best with no stage, whose smooth curves the trees would have to undo.
    """
    styles = [{}, BY_LEVEL] if log.rows.schema.is_category.any() else [{}]

    def loss(choice: tuple[Mapping[str, float], bool]) -> float:
        short = replace(trainer, style=choice[0], trees=FEWEST_TREES)
        start = replace(bare, stages=[stage] * choice[1])
        (model,) = short.fit(log.rows, log.scores[:, :1], held_out, start).models
        wide = len(bare.columns) == TREE_COLUMNS
        return model.best_score["valid_0"]["l2"] * (HEAD_START if wide and choice[1] else 1)

    style, staged = min(product(styles, [True, False]), key=loss)
    return replace(trainer, style=style), staged


def _trained(
    trainers: Sequence[Trainer], log: Log, folds: Ints, starts: Sequence[Surrogate]
) -> list[Surrogate]:
    def train(fold: int) -> Surrogate:
        trainer = replace(trainers[fold], n_jobs=trainers[fold].n_jobs // len(starts) or 1)
        return trainer.fit(log.rows, log.scores, folds == fold, starts[fold])

    with ThreadPoolExecutor(trainers[0].n_jobs) as pool:
        return list(pool.map(train, range(len(starts))))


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
    bits = np.ascontiguousarray(matrix).view(np.uint64)
    odd = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64) | 1
    return (bits ^ (bits >> 37)) @ odd  # round numbers differ only in their high bits
