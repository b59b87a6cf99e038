"""Ensembles in which each tree splits on one player only: its term is the sum of its trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.players import Players
from whybox.models.readers import Reading
from whybox.trees.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Stumps:
    reading: Reading
    apart: Ensemble  # the same trees, with outputs for the intercept and then for each player
    intercept: Floats

    def by_player(self, inputs: Any) -> Floats:
        scores = self.apart.predict(self.reading.encode(inputs))
        return scores.reshape(len(scores), -1, len(self.intercept))[:, 1:]


def read_stumps(reading: Reading, players: Players) -> Stumps | None:
    """None if some tree splits on two players."""
    trees = reading.ensemble
    player = np.where(trees.left >= 0, players.of_column[reading.sources[trees.feature]], -1)
    splits = np.flatnonzero(trees.left >= 0)
    for children in (trees.left[splits], trees.right[splits]):
        if ((player[children] >= 0) & (player[children] != player[splits])).any():
            return None
    outputs = len(trees.base)
    apart = replace(
        trees,
        first_output=trees.first_output + (player[trees.roots] + 1).astype(np.int32) * outputs,
        base=np.append(trees.base, np.zeros(len(players) * outputs)),
    )
    return Stumps(reading, apart, apart.predict(np.zeros((1, trees.n_features)))[0, :outputs])
