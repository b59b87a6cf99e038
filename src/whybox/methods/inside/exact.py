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
    without: Ints  # (players, coalitions): each coalition less the player
    weights: Floats  # (coalitions,)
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
        partners = np.tile(np.arange(2**count), (len(problem.players), 1))
        partners[playing] &= ~(1 << np.arange(count))[:, None]
        by_size = np.array([0, *(1 / (count * comb(count - 1, size)) for size in range(count))])
        base_values = problem.mean(replica.form.scores(replica.background(problem).margins))
        keep, weights = members[:, problem.players.of_column], by_size[members.sum(axis=1)]
        return cls(replica, problem, keep, partners, weights, base_values)

    def explain_unscored(self, batch: Unscored) -> Scored:
        _, predictions, targets = self.replica.score(batch)
        others, keep, found = self.problem.background.matrix[:, None, None], self.keep, []
        step = 1 + STEP_CELLS // (len(others) * len(keep) * self.replica.width)
        for start in range(0, len(targets), step):
            check_stop(batch.stop)
            mixed = masked_rows(batch.rows.matrix[start : start + step, None], others, keep)
            margins = self.replica.encode(Table(batch.rows.schema, mixed), scored=True).margins
            scores = self.replica.form.scores(margins)
            worth = self.problem.mean(scores.reshape(len(others), -1, len(keep), scores.shape[1]))
            # By differences, so that a feature which changes nothing gets exactly 0.
            found.append(self.weights @ (worth[:, None] - worth[:, self.without]))
        values = np.take_along_axis(np.concatenate(found), targets[:, None], 2)
        return Scored(Attribution(values, self.base_values[targets]), predictions, targets)
