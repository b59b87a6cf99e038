"""With few features and a small background, every mixed row can be scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import comb

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.masking import masked_rows
from whybox.core.table import Table
from whybox.core.threads import check_stop
from whybox.methods.protocol import Attribution, Problem, Scored, Unscored
from whybox.methods.replica import Replica

MOST_MIXES, MOST_CELLS = 2**14, 2**20  # for one row
STEP_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Enumeration:
    replica: Replica
    problem: Problem
    keep: Bools  # (coalitions, columns)
    weights: Floats  # (players, coalitions)
    base_values: Floats
    batch_rows: int = 256
    exact: bool = True
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, replica: Replica, playing: Ints) -> "Enumeration | None":
        count = len(playing)
        mixes = len(problem.background) << count
        if mixes > min(MOST_MIXES, MOST_CELLS // replica.width):
            return None
        members = np.zeros((2**count, len(problem.players)), bool)
        members[:, playing] = np.arange(2**count)[:, None] >> np.arange(count) & 1
        by_size = np.array([*(1 / (count * comb(count - 1, size)) for size in range(count)), 0])
        sizes, weights = members.sum(axis=1), np.zeros(members.shape[::-1])
        weights[playing] = np.where(members.T[playing], by_size[sizes - 1], -by_size[sizes])
        base_values = problem.mean(replica.form.scores(replica.background(problem).margins))
        return cls(replica, problem, members[:, problem.players.of_column], weights, base_values)

    def explain_unscored(self, batch: Unscored) -> Scored:
        _, predictions, targets = self.replica.score(batch)
        others, keep, worths = self.problem.background.matrix, self.keep, []
        step = 1 + STEP_CELLS // (len(others) * len(keep) * self.replica.width)
        for start in range(0, len(targets), step):
            check_stop(batch.stop)
            mixed = masked_rows(
                batch.rows.matrix[start : start + step, None], others[:, None, None], keep
            )
            margins = self.replica.encode(Table(batch.rows.schema, mixed), scored=True).margins
            scores = self.replica.form.scores(margins)
            worths.append(
                self.problem.mean(scores.reshape(len(others), -1, len(keep), scores.shape[1]))
            )
        values = np.take_along_axis(self.weights @ np.concatenate(worths), targets[:, None], 2)
        return Scored(Attribution(values, self.base_values[targets]), predictions, targets)
