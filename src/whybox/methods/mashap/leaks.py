"""Columns of a log that are only its score in another form, such as a rank or a decision."""

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import rankdata

from whybox.core.arrays import Floats
from whybox.core.log import Log
from whybox.core.table import Table
from whybox.methods.mashap.surrogate import Trainer

ROWS, PAIRINGS = 3_000, 5
SAME_ORDER, NEAR_ORDER = 0.999, 0.85  # Goodman and Kruskal's gamma
FEWEST_PAIRS, FEWEST_NOISY = 100, 500
MOST_SUSPECTS = 8


def leaks(log: Log, seed: int) -> list[int]:
    """The columns that put the rows in the score's order, and that the other columns foretell.

    A feature that rules the score has its order too, but the others do not foretell it. Or, if
    they do, they also foretell where it departs from the score, while a leak departs by noise.
    """
    some = np.random.default_rng(seed).permutation(len(log.rows))[:ROWS]
    some = some[~pd.DataFrame(log.rows.matrix[some]).duplicated().to_numpy()]
    rows, found = log.rows[some], set()
    for scores in log.scores[some].T:
        matrix = rows.matrix.copy()
        for column in np.flatnonzero(rows.schema.is_category):  # levels take their mean score
            levels = pd.Series(scores).groupby(matrix[:, column])
            matrix[:, column] = levels.transform("mean") if levels.ngroups < len(some) / 20 else 0
        gamma = _gamma(matrix, scores)
        least = NEAR_ORDER if len(some) >= FEWEST_NOISY else SAME_ORDER
        for column in np.argsort(-gamma)[: min(np.sum(gamma >= least), MOST_SUSPECTS)].tolist():
            own = np.flatnonzero(~np.isnan(matrix[:, column]))
            own = own[np.argsort(scores[own], kind="stable")]
            ranks, hidden = rankdata(matrix[own, column]), gamma >= SAME_ORDER
            hidden[column] = True
            others = Table(rows.schema, np.where(hidden, 0, rows.matrix[own]))
            # One of a set of dummies is foretold without fail.
            if not 0.5 < _foretold(others, ranks) < (0.98 if len(set(ranks)) == 2 else np.inf):
                continue
            departures = ranks - uniform_filter1d(ranks, 15)
            if gamma[column] >= SAME_ORDER or _foretold(others, departures) < 0.03:
                found.add(column)
    return sorted(found)


def _gamma(matrix: Floats, scores: Floats) -> Floats:
    """For each column, by how much the pairs of rows in the score's order outnumber the others."""
    agreeing = pairs = np.zeros(matrix.shape[1])
    for lag in range(1, PAIRINGS + 1):
        signs = 1 * (matrix[lag:] > matrix[:-lag]) - (matrix[lag:] < matrix[:-lag])
        order = np.sign(scores[lag:] - scores[:-lag])
        agreeing, pairs = agreeing + order @ signs, pairs + np.abs(order) @ np.abs(signs)
    return np.abs(agreeing) / np.maximum(pairs, FEWEST_PAIRS)


def _foretold(rows: Table, target: Floats) -> float:
    """The held-out R² of trees."""
    held_out = np.arange(len(rows)) % 3 == 0
    surrogate = Trainer().fit(rows, target[:, None], held_out)
    guesses = surrogate.models[0].predict(rows.matrix[held_out], num_threads=1)
    misses = target[held_out] - surrogate.centre - surrogate.scale * guesses
    return 1 - np.mean(misses**2) / max(target[held_out].var(), 1e-9)
