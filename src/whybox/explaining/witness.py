"""A few rows and their scores, kept to show that the model is one fixed function of a row."""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import ModelError
from whybox.core.table import Table
from whybox.models.adapter import Model, Scorer

ROWS = 16
ROUNDING = 1e-5  # of the scores' size: many models compute in single precision
BATCH_ROUNDING = 1e-3  # of their range: another batch size can mean another order of sums


@dataclass(frozen=True, eq=False)
class Witness:
    model: Model
    rows: Table
    scores: Floats

    @classmethod
    def of(cls, model: Model, table: Table) -> "Witness":
        """Refuse a model that scores a row differently a second time, or in other company."""
        rows = table[np.linspace(0, len(table) - 1, min(ROWS, len(table))).astype(np.intp)]
        score = Scorer(model, rows.schema)
        witness = cls(model, rows, score(rows.matrix))
        if not agree(model, score(rows.matrix), witness.scores):
            raise ModelError(
                "The model gives the same rows other scores each time. Turn off what is random in "
                "it, such as dropout (call eval() on a PyTorch module), or fix its seed."
            )
        others = np.arange(len(rows))[::-2]
        slack = BATCH_ROUNDING * float(np.ptp(witness.scores))
        if not agree(model, score(rows.matrix[others]), witness.scores[others], slack):
            raise ModelError(
                "The model's score for a row depends on the other rows in the batch. Have it use "
                "fixed statistics, as a fitted scaler or a PyTorch module after eval() does."
            )
        return witness

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cost(self) -> int:
        """The model rows of `of` and of one `confirm`."""
        return 3 * len(self) + -(-len(self) // 2)

    def confirm(self) -> None:
        """Refuse a model that has changed: the set-up describes the old one."""
        if not agree(
            self.model, Scorer(self.model, self.rows.schema)(self.rows.matrix), self.scores
        ):
            raise ModelError(
                "The model has changed since this explainer was set up. Make a new Explainer."
            )


def agree(model: Model, ours: Floats, theirs: Floats, slack: float = 0.0) -> bool:
    """Whether two sets of a model's scores differ by no more than its rounding."""
    if model.outputs.clipped:  # log-odds blow up the rounding of a probability near 1
        ours, theirs = np.tanh(ours / 2), np.tanh(theirs / 2)
    return bool(np.abs(ours - theirs).max() <= slack + ROUNDING * np.abs(theirs).max())
