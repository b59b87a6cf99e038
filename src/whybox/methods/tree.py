"""Exact Shapley values of a tree model, read from its own structure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, UnsupportedModelError
from whybox.methods.protocol import (
    SHAPLEY_MEANING,
    SHAPLEY_POWER,
    Attribution,
    Problem,
    Scored,
    Unscored,
)
from whybox.models.additive import TermGame
from whybox.models.form import Form
from whybox.models.trees import Trees
from whybox.results.record import Declaration

if TYPE_CHECKING:
    from whybox.methods.replica import Replica
    from whybox.trees.game import TreeGame

MOST_INTERACTION_FEATURES = 2_000


@dataclass(frozen=True)
class TreeShap:
    """Exact Shapley values for tree ensembles.

    With a background, an absent feature takes its value from each background row in turn (the
    interventional game). Without one, splits on an absent feature are averaged by the training
    weight of their branches (the path-dependent game).

    Args:
        interactions: Also split each value into a main effect and half of each pair's effect.

    Examples:
        >>> import whybox as wb
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> model = DecisionTreeRegressor().fit(X, [0, 0, 0, 4])
        >>> wb.explain(model, X[3:], X[:1], method=wb.TreeShap()).values
        array([[2., 2.]])
    """

    name: ClassVar[str] = "tree"
    declaration: ClassVar[Declaration] = Declaration(
        "Exact Shapley values, from the model's own trees",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        without_background="the training data",
        takes_weights=True,
        translucency="reads the model's trees",
        portability="tree ensembles",
        expressive_power=f"{SHAPLEY_POWER}; interactions",
    )
    interactions: bool = False

    def fit(self, problem: Problem) -> "FittedTrees":
        form = problem.form
        trees, n_players = self._trees(form, problem), len(problem.players)
        players, n_playing, shares = trees.player, n_players, None
        if trees.credited is not None and (players < 0).any():
            # Each set of features that share a column's credit plays as one.
            sets, players = np.unique(trees.credited.toarray(), axis=0, return_inverse=True)
            shares, n_playing = sets / sets.sum(axis=1, keepdims=True).clip(1), len(sets)
        terms, reference = None, (problem.background, problem.weights, problem.players)
        if form.terms:
            terms = TermGame.of(form.terms, problem.model, *reference)
        # numba is slow to import, and a refusal needs none.
        from whybox.methods.replica import BATCH_CELLS, Replica
        from whybox.trees.game import BLOCK_ROWS, TreeGame

        replica = Replica(form, problem)
        background = replica.background(problem).matrix if problem.has_background else None
        game = TreeGame(trees.ensemble, players, n_playing, background, weights=problem.weights)
        cells = max(replica.width, max(n_players, n_playing) ** (1 + self.interactions))
        rows = max(1, min(BLOCK_ROWS, BATCH_CELLS // cells))
        return FittedTrees(replica, game, shares, terms, self.interactions, rows)

    def _trees(self, form: Form, problem: Problem) -> Trees:
        """The form's trees, or a refusal if its values cannot be exact."""
        name, trees = type(problem.model.final).__name__, form.trees
        has_background = problem.has_background
        if trees is None:
            raise _inexact(f"This {name} has no trees")
        if form.link is not None:
            raise _inexact(f"The trees of this {name} do not add up to its {problem.model.output}")
        if (trees.player < 0).any() and (has_background or trees.credited is None):
            raise _inexact(f"The trees of this {name} split on columns that join several features")
        if form.terms and not has_background:
            raise _inexact(f"This {name} has additive parts, which need a background")
        if self.interactions and form.terms and any(form.terms.joint):
            raise _inexact(f"Some terms of this {name} join several features")
        if self.interactions and form.n_inputs > MOST_INTERACTION_FEATURES:
            raise InputError(
                f"Interactions are limited to {MOST_INTERACTION_FEATURES:,} features, and there "
                f"are {form.n_inputs:,}. Join some with groups=."
            )
        return trees


def _inexact(cause: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{cause}, so exact tree values are not possible. With a background and without "
        "interactions, method='auto' takes any model."
    )


@dataclass(frozen=True, eq=False)
class FittedTrees:
    replica: "Replica"
    game: "TreeGame"
    shares: Floats | None  # (the game's players, features), if those are sets of features
    terms: TermGame | None
    has_interactions: bool
    batch_rows: int
    exact: bool = True
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    def explain_unscored(self, batch: Unscored) -> Scored:
        rows, predictions, targets = self.replica.score(batch)
        if self.has_interactions:
            values, pairs = self.game.with_interactions(rows.matrix, targets, batch.stop)
        else:
            values, pairs = self.game.values(rows.matrix, targets, batch.stop), None
        base_values = self.game.base_values[targets]
        if self.shares is not None:
            values = self.shares.T @ values
            if pairs is not None:
                both = self.shares, self.shares
                pairs = np.einsum("rabt,ai,bj->rijt", pairs, *both, optimize=True)
        if self.terms is not None:
            own = np.take_along_axis(self.terms.values(batch.inputs), targets[:, None], 2)
            values, base_values = values + own, base_values + self.terms.base_values[targets]
            if pairs is not None:
                each = np.arange(own.shape[1])
                pairs[:, each, each] += own
        return Scored(Attribution(values, base_values, interactions=pairs), predictions, targets)
