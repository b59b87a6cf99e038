"""Exact Shapley values of a form's terms."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model
from whybox.models.form import Form, refusal
from whybox.models.terms import Owners, Terms
from whybox.models.trees import Trees
from whybox.trees.ensemble import Ensemble

BATCH_CELLS, LEAST_ROWS = 2**20, 1024


@dataclass(frozen=True, eq=False)
class TermGame:
    """A player's own term less its mean over the background is its Shapley value."""

    terms: Terms
    centre: Floats  # (terms, margins)
    batch_rows: int

    @classmethod
    def of(
        cls, terms: Terms, model: Model, background: Table, weights: Floats | None, players: Players
    ) -> "TermGame":
        shares = np.full(len(background), 1 / len(background)) if weights is None else weights
        if terms.joint:
            whole = cache(lambda: model.transform(background.native()))
            terms = Terms(tuple(each.divided(whole, shares) for each in terms.addends), terms.base)
        if terms.joint:
            raise refusal("Some of the model's terms join several features", depth=0)
        widest = max(addend.sources.shape[0] for addend in terms.addends)
        step = max(LEAST_ROWS, BATCH_CELLS // max(widest, len(players) * len(terms.base)))
        parts = (slice(start, start + step) for start in range(0, len(background), step))
        centre: Any = sum(_weighed(terms, model, background[part], shares[part]) for part in parts)
        return cls(terms, centre, step)

    @property
    def base_values(self) -> Floats:
        """(margins,)."""
        return self.terms.base + self.centre.sum(axis=0)

    def values(self, inputs: Any) -> Floats:
        """(rows, players, margins), of rows as `model.transform` gives them."""
        return self.terms.encode(inputs) - self.centre


def _weighed(terms: Terms, model: Model, rows: Table, shares: Floats) -> Floats:
    """The weighted sum of some rows' terms. Where there is none, the model says why."""
    inputs = model.transform(rows.native())
    try:
        total = np.tensordot(shares, terms.encode(inputs), 1)
    except Exception:
        model.score_inputs(inputs)
        raise
    if not np.isfinite(total).all():
        model.score_inputs(inputs)
    return total


@dataclass(frozen=True, eq=False)
class Stumps:
    """Trees that each split on one player only: its term is the sum of its trees."""

    trees: Trees
    apart: Ensemble  # the same trees, with outputs for the intercept and then for each player
    intercept: Floats

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        scores = self.apart.predict(self.trees.encode(inputs))
        terms = scores.reshape(len(scores), -1, len(self.intercept))[:, 1:]
        return np.pad(terms, [(0, 0), (0, owners.count - terms.shape[1]), (0, 0)])


def all_terms(form: Form) -> Terms | None:
    """A form's margins as terms alone. None if some tree splits on two players."""
    if form.trees is None:
        return form.terms
    trees, players = form.trees.ensemble, form.n_inputs
    splits = np.flatnonzero(trees.left >= 0)
    player = np.where(trees.left >= 0, form.trees.player[trees.feature], -1)
    children = np.array([trees.left[splits], trees.right[splits]])
    mixed = (player[children] >= 0) & (player[children] != player[splits])
    if mixed.any() or (player[splits] < 0).any():
        return None
    outputs = len(trees.base)
    apart = replace(
        trees,
        first_output=trees.first_output + (player[trees.roots] + 1).astype(np.int32) * outputs,
        base=np.append(trees.base, np.zeros(players * outputs)),
    )
    intercept = apart.predict(np.zeros((1, trees.n_features)))[0, :outputs]
    terms = Form.additive(Stumps(form.trees, apart, intercept), players).terms
    if terms is None or form.terms is None:
        return terms
    return Terms((*terms.addends, *form.terms.addends), terms.base + form.terms.base)
