"""Two ways in which shap's tree explainer departs from Shapley values, so that both are known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from whybox.core.arrays import Floats
from whybox.core.errors import UnsupportedModelError
from whybox.core.scale import Scale
from whybox.methods.protocol import Problem
from whybox.methods.tree import FittedTrees, TreeShap


@dataclass(frozen=True)
class RoundedSplits(TreeShap):
    """With thresholds in single precision, a number that lies on one may take the other side."""

    def fit(self, problem: Problem) -> FittedTrees:
        from whybox.trees.game import TreeGame  # numba is slow to import

        fitted, trees = super().fit(problem), problem.form.trees
        if trees is None or not problem.has_background:
            raise UnsupportedModelError("shap rounds the splits only against a background.")
        background = trees.encode(problem.model.transform(problem.background.native()))
        given = problem.background.matrix[:, trees.player]
        with np.errstate(over="ignore"):
            rounded = trees.ensemble.threshold.astype(np.float32).astype(np.float64)
            # Where a model rounds its rows too, shap leaves the background's as they are.
            background = np.where(given.astype(np.float32) == background, given, background)
        ensemble, count = replace(trees.ensemble, threshold=rounded), len(problem.players)
        game = TreeGame(ensemble, trees.player, count, background, weights=problem.weights)
        return replace(fitted, game=game)


def rescaled(
    margins: Floats, others: Floats, shares: Floats, weighted: Callable[[Floats], Floats]
) -> Floats:
    """shap's values on probability: those on log-odds against each background row b, times the
    slope Δ probability / Δ log-odds between the row and b, averaged over b.

    The slopes are smooth, so a few rows' slopes span all. Each of those is one game, whose values
    `weighted` gives. `margins` are the rows' log-odds, and `others` the background's.
    """
    nodes = _slopes(np.linspace(margins.min(), margins.max(), 100), others)
    _, triangle, order = qr(nodes.T, mode="economic", pivoting=True)
    basis = nodes[order[: np.sum(abs(triangle.diagonal()) > 1e-7 * abs(triangle[0, 0]))]]
    inverse, blocks = np.linalg.pinv(basis), 1 + len(margins) * len(others) // 2**20
    mixes = np.vstack([_slopes(part, others) @ inverse for part in np.array_split(margins, blocks)])
    mixes *= np.average(basis, axis=1, weights=shares)
    return np.asarray(sum(weighted(b * shares) * mixes[:, [k]] for k, b in enumerate(basis)))


def _slopes(margins: Floats, others: Floats) -> Floats:
    """(margins, others): of the chords of the logistic curve."""
    gaps = np.subtract.outer(margins, others)
    ours, theirs = Scale.LOG_ODDS.inverse(margins)[:, None], Scale.LOG_ODDS.inverse(others)
    near = np.abs(gaps) < 1e-6
    return np.where(near, ours * (1 - ours), (ours - theirs) / np.where(near, 1, gaps))
