"""Local permutation importance."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.core.masking import masked_rows
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.results.record import Declaration
from whybox.trees.ensemble import Ensemble

BLOCK_CELLS = 2**20  # of masked rows built at once
BATCH_CELLS = 2**26  # of masked rows between two steps of the progress bar


@dataclass(frozen=True)
class Lpi:
    """The row's output minus its mean output with one feature redrawn from the background.

        φ_j(x) = f(x) − mean over background rows b of f(x with feature j from b)

    This is Eq. 2 of Rahnama et al. (2023), negated so that a positive value raises the output.
    The values are exact. They add up to the prediction only for an additive model.
    Each distinct value is scored once; for a tree model, each range between two splits.
    """

    name: ClassVar[str] = "lpi"
    declaration: ClassVar[Declaration] = Declaration(
        "Local permutation importance (LPI)",
        "An effect is how much higher the score is than it would be on average if that feature "
        "alone were redrawn from the background. These effects need not add up to the prediction.",
        "effects",
        takes_weights=True,
        expressive_power="each feature's effect when redrawn alone",
    )

    def fit(self, problem: Problem) -> "FittedLpi":
        background = problem.background.matrix
        found = [_distinct(keys, problem.weights) for keys in _keys(problem)]
        sources, shares = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        return FittedLpi(
            background=background,
            of_column=problem.players.of_column,
            players=np.repeat(np.arange(len(found)), [len(rows) for rows, _ in found]),
            sources=sources,
            weights=shares,
            mean_scores=problem.mean(problem.score(background)),
        )


@dataclass(frozen=True, eq=False)
class FittedLpi:
    """A swap gives one player the value that it has in one background row."""

    background: Floats
    of_column: Ints
    players: Ints  # (swaps,), ascending
    sources: Ints  # (swaps,): the background row
    weights: Floats  # (swaps,): the share of the background that has this value
    mean_scores: Floats  # (outputs,)
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    exact = True

    @property
    def batch_rows(self) -> int:
        return max(1, BATCH_CELLS // (len(self.sources) * len(self.of_column)))

    def explain(self, batch: Batch) -> Attribution:
        values = np.zeros((len(batch.rows), self.players[-1] + 1, batch.targets.shape[1]))
        block = max(1, BLOCK_CELLS // len(self.of_column))
        for start in range(0, len(self.sources), block):
            self._add_swaps(values, batch, slice(start, start + block))
        return Attribution(values, self.mean_scores[batch.targets])

    def _add_swaps(self, values: Floats, batch: Batch, swaps: slice) -> None:
        fills = self.background[self.sources[swaps]]
        keep = self.of_column != self.players[swaps, None]
        players, firsts = np.unique(self.players[swaps], return_index=True)
        block = max(1, BLOCK_CELLS // fills.size)
        for start in range(0, len(values), block):
            part = slice(start, start + block)
            rows = batch.rows.matrix[part, None]
            scores = batch.score(masked_rows(rows, fills, keep)).reshape(len(rows), len(fills), -1)
            drops = (batch.scores[part, None] - scores) * self.weights[swaps, None]
            sums = np.add.reduceat(drops, firsts, axis=1)  # (rows, players, outputs)
            values[part, players] += np.take_along_axis(sums, batch.targets[part, None], axis=2)


def _keys(problem: Problem) -> list[Floats]:
    """For each player, (background rows, any): equal where the model cannot tell values apart."""
    keys, owners = problem.background.matrix, problem.players.of_column
    with suppress(UnsupportedModelError):
        form = problem.form
        if (trees := form.trees) and not form.terms and trees.player.min() >= 0:
            inputs = trees.encode(problem.model.transform(problem.background.native()))
            keys, owners = _between_splits(trees.ensemble, inputs), trees.player
    return [keys[:, owners == player] for player in range(len(problem.players))]


def _between_splits(trees: Ensemble, inputs: Floats) -> Floats:
    """Replace each number by how many of its feature's thresholds it exceeds."""
    splits = np.flatnonzero(trees.left >= 0)
    splits = splits[np.argsort(trees.feature[splits])]
    ends = trees.feature[splits].searchsorted(np.arange(trees.n_features), "right")
    for values, own in zip(inputs.T, np.split(splits, ends[:-1]), strict=True):
        thresholds = np.sort(trees.threshold[own])
        if not np.isnan(thresholds).any():  # a split on categories has no threshold
            values[:] = np.where(np.isnan(values), np.nan, thresholds.searchsorted(values))
    return inputs


def _distinct(keys: Floats, weights: Floats | None) -> tuple[Ints, Floats]:
    """One row for each distinct row of keys, and the share of the background that equals it."""
    axis = None if keys.shape[1] == 1 else 0  # sorting whole rows is far slower
    bits = keys.view(np.int64)  # as bits, missing values are equal
    _, rows, kinds = np.unique(bits, return_index=True, return_inverse=True, axis=axis)
    counts = np.bincount(kinds.ravel(), weights)
    return rows, counts / counts.sum()
