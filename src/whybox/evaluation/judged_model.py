"""The `model` that a caller's explainer is handed.

`model(rows)` is the very function that is judged: one score a row, for a table or a plain array
with the same columns. `model.estimator` is the fitted estimator.
"""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.frozen import FrozenEstimator

from whybox.core.arrays import Floats
from whybox.evaluation.scored_rows import ScoredRows
from whybox.models.adapter import Scorer


class JudgedModel:
    """The function that is explained for the first row of `scored`."""

    def __init__(self, scored: ScoredRows) -> None:
        self.estimator = scored.estimator
        self.scored = scored.take(np.array([0]))

    def __call__(self, rows: Any) -> Floats:
        table = self.scored.schema.encode(rows)
        scores = Scorer(self.scored.model, table.schema)(table.matrix)
        return self.scored.explained(scores[None])[0]


class WholeModel(JudgedModel, FrozenEstimator):
    """Has every attribute of the estimator, and whybox reads it as the estimator."""

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.estimator)


class TwoClasses(JudgedModel):
    """A multiclass model as a binary classifier: the runner-up, then the predicted class."""

    @property
    def classes_(self) -> np.ndarray:
        scored = self.scored
        return np.array(scored.model.outputs.labels)[np.r_[scored.rivals, scored.chosen]]

    def decision_function(self, rows: Any) -> Floats:
        return self(rows)

    def predict_proba(self, rows: Any) -> Floats:
        return expit(np.multiply.outer(self(rows), [-1, 1]))

    def predict(self, rows: Any) -> np.ndarray:
        return self.classes_[(self(rows) > 0).astype(np.intp)]


def judged_model(scored: ScoredRows) -> JudgedModel:
    return WholeModel(scored) if scored.rivals is None else TwoClasses(scored)
