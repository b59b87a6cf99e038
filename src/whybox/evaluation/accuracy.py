"""R² and ROC AUC as one share for each row, so that both have intervals and paired tests."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.scale import Scale
from whybox.evaluation.scored_rows import ScoredRows

# (rows, steps, outputs) scores, and which of the judged rows they are, to (rows, steps) shares.
Accuracy = Callable[[Floats, Ints], Floats]


def accuracy_of(scored: ScoredRows, y: Any) -> Accuracy:
    """ROC AUC against classes, R² against numbers; without `y`, R² against the whole output."""
    if y is None:
        truth = scored.explained(scored.scores)
    else:
        every = scored.sample.labels(y)
        labels = every.iloc[scored.sample.places]
        if labels.hasnans:
            raise InputError("y has missing labels. Drop those rows, or leave y out.")
        if (classes := _classes(scored, every)) is not None:
            codes = _codes(labels, classes)
            return lambda scores, rows: _mean_auc_shares(scores, codes[rows])
        if not pd.api.types.is_numeric_dtype(labels):
            raise InputError(
                f"y holds {labels.iloc[0]!r}, but the model has no classes. Give numbers."
            )
        truth = labels.to_numpy(np.float64)
    link = Scale.LOG.inverse if y is not None and scored.model.output == Scale.LOG else np.asarray
    return lambda scores, rows: r2_shares(link(scored.take(rows).explained(scores)), truth[rows])


def r2_shares(predictions: Floats, truth: Floats) -> Floats:
    """(rows, steps), whose mean over rows is R². NaN if the truth is constant."""
    return 1 - (predictions - truth[:, None]) ** 2 / (truth.var() if np.ptp(truth) else np.nan)


def auc_shares(scores: Floats, positive: Bools) -> Floats:
    """(rows, steps), whose mean over rows is the ROC AUC and whose variance is DeLong's."""
    ranks = rankdata(scores, axis=0)
    shares = np.empty(scores.shape)
    for own, is_positive in ((positive, True), (~positive, False)):
        # The part of the other class that each row outscores.
        below = (ranks[own] - rankdata(scores[own], axis=0)) / (~own).sum()
        right = below if is_positive else 1 - below
        auc = right.mean(axis=0)
        shares[own] = auc + (right - auc) / own.mean()
    return shares


def _mean_auc_shares(scores: Floats, codes: Ints) -> Floats:
    present = np.unique(codes)
    if len(present) < 2:
        return np.full(scores.shape[:2], np.nan)
    if scores.shape[2] == 1:
        return auc_shares(scores[..., 0], codes == 1)
    scores = scores - scores.mean(axis=2, keepdims=True)  # margins are only known up to a shift
    return np.mean([auc_shares(scores[..., code], codes == code) for code in present], axis=0)


def _classes(scored: ScoredRows, labels: pd.Series) -> tuple[Any, ...] | None:
    """The model's; a bare function is taken to score the greater of two labels."""
    outputs = scored.model.outputs
    if outputs.classes is None and outputs.width == 1 and labels.nunique() == 2:
        return tuple(sorted(labels.dropna().unique()))
    return outputs.classes


def _codes(labels: pd.Series, classes: tuple[Any, ...]) -> Ints:
    places = {label: place for place, label in enumerate(classes)}
    if unknown := [label for label in labels.unique().tolist() if label not in places]:
        raise InputError(
            f"y holds {listed(unknown)}, but the model's classes are {listed(classes)}. "
            "Give the labels that it was fitted on."
        )
    return np.array([places[label] for label in labels])
