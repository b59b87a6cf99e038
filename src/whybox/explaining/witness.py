"""A few rows and their scores, kept to show that the model is one fixed function of a row."""

from operator import is_
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import ModelError
from whybox.core.table import Table
from whybox.models.adapter import Model, Scorer
from whybox.models.stamps import stamper

ROWS = 16
ROUNDING = 1e-5  # of the scores' size: many models compute in single precision
BATCH_ROUNDING = 1e-3  # of their range: another batch size can mean another order of sums


class Witness:
    """Refuses a model that scores a row differently a second time, or in other company.

    Args:
        original: What the caller gave, of which `model` may be the inner part.
    """

    def __init__(self, original: Any, model: Model, table: Table) -> None:
        self.original, self.model = original, model
        self.rows = table[np.linspace(0, len(table) - 1, min(ROWS, len(table))).astype(np.intp)]
        self.scores = self._score(model, self.rows)
        if not agree(model, self._score(model, self.rows), self.scores):
            raise ModelError(
                "The model gives the same rows other scores each time. Turn off what is random in "
                "it, such as dropout (call eval() on a PyTorch module), or fix its seed."
            )
        others = np.arange(len(self))[::-2]
        slack = BATCH_ROUNDING * float(np.ptp(self.scores))
        if not agree(model, self._score(model, self.rows[others]), self.scores[others], slack):
            raise ModelError(
                "The model's score for a row depends on the other rows in the batch. Have it use "
                "fixed statistics, as a fitted scaler or a PyTorch module after eval() does."
            )
        self._stamp = stamper(original)
        self._state: tuple[Any, list[Any]] | None = self._signs()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cost(self) -> int:
        """The model rows of making this, and of one `confirm`."""
        return 3 * len(self) + -(-len(self) // 2)

    def confirm(self, has_copy: bool = False) -> int:
        """Refuse a model that has changed, since the set-up describes the old one.

        A method that `has_copy` of the model cannot mix two, so the model is then called only if
        it shows signs of a new fit. Returns the model rows spent.
        """
        state, old = self._signs(), self._state
        same = old is not None and state[0] == old[0] and all(map(is_, state[1], old[1]))
        if same and has_copy:
            return 0
        model, spent = self.model, len(self)
        if not same and self.original is not model.final:  # a search may hold another model now
            model = Model.of(self.original, self.rows, model.output, model.batch_size)
            spent += model.probed
        scores = self._score(model, self.rows)
        if scores.shape != self.scores.shape or not agree(model, scores, self.scores):
            raise ModelError(
                "The model has changed since this explainer was set up. Make a new Explainer."
            )
        self._state = state
        return spent

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_state": None}

    def _signs(self) -> tuple[Any, list[Any]]:
        """Training in place changes the stamp, and fitting again replaces some of the objects."""
        parts = (self.original, self.model.final, *self.model.steps)
        held: list[Any] = []
        for part in parts:  # each in one step: another thread's call may be adding an attribute
            held += getattr(part, "__dict__", {}).values()
        return (self._stamp(), len(held)), held

    @staticmethod
    def _score(model: Model, rows: Table) -> Floats:
        return Scorer(model, rows.schema)(rows.matrix)


def agree(model: Model, ours: Floats, theirs: Floats, slack: float = 0.0) -> bool:
    """Whether two sets of a model's scores differ by no more than its rounding."""
    if model.outputs.clipped:  # log-odds blow up the rounding of a probability near 1
        ours, theirs = np.tanh(ours / 2), np.tanh(theirs / 2)
    return bool(np.abs(ours - theirs).max() <= slack + ROUNDING * np.abs(theirs).max())
