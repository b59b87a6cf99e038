"""A log of predictions as scores: numbers as they are, labels as 1 for the class given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.containers import has_names, to_pandas
from whybox.core.errors import InputError, listed
from whybox.core.outputs import Outputs, infer_outputs, to_scale
from whybox.core.table import Table

MOST_INTEGER_CLASSES = 20  # integers with more values than this are scores
MOST_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Log:
    rows: Table
    scores: Floats  # (rows, outputs)

    def __getitem__(self, rows: Any) -> "Log":
        return Log(self.rows[rows], self.scores[rows])

    def __add__(self, later: "Log") -> "Log":
        matrix = np.vstack([self.rows.matrix, later.rows.matrix])
        return Log(Table(later.rows.schema, matrix), np.vstack([self.scores, later.scores]))


def split_log(X: Any, predictions: Any) -> tuple[Any, Any]:
    """Take `predictions` out of `X`, if it is the name of a column."""
    if not isinstance(predictions, str):
        return X, predictions
    frame = to_pandas(X)
    if predictions not in frame.columns:
        raise InputError(f"predictions names {predictions!r}. Choose among {listed(frame)}.")
    return frame.drop(columns=predictions), frame[predictions]


def log_outputs(predictions: Any, output: str) -> tuple[Outputs, bool]:
    """What a log means, and whether it holds labels."""
    frame = _frame(predictions)
    first = frame.iloc[:, 0]
    if frame.shape[1] > 1 or not _holds_labels(first, output):
        classes = tuple(frame.columns) if frame.shape[1] > 1 else None
        return infer_outputs(_numbers(frame), output, classes), False
    classes = tuple(pd.factorize(first, sort=True)[1].tolist())
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"The predictions hold {len(classes):,} different labels, such as {classes[0]!r}. "
            f"Give from 2 to {MOST_CLASSES} classes, or scores as numbers."
        )
    if output not in ("auto", "probability", "prediction"):
        raise InputError(f"Labels have no output={output!r}. Log probabilities, or leave it out.")
    return Outputs("probability", classes, 1 if len(classes) == 2 else len(classes)), True


def log_scores(predictions: Any, rows: int, outputs: Outputs, labels: bool) -> Floats:
    """(rows, outputs.width)."""
    frame = _frame(predictions)
    if len(frame) != rows:
        raise InputError(f"There are {len(frame):,} predictions for {rows:,} rows. Give one a row.")
    if set(frame.columns) == set(outputs.classes or ()):  # a later log may have another order
        frame = frame[list(outputs.labels)]
    if not labels:
        return to_scale(_numbers(frame), outputs)
    codes = pd.Index(outputs.labels).get_indexer(frame.iloc[:, 0])
    if (codes < 0).any():
        raise InputError(
            f"The label {frame.iloc[codes.argmin(), 0]!r} is not among {listed(outputs.labels)}. "
            "Fit the explainer on a log that has every class."
        )
    return to_scale(np.eye(len(outputs.labels))[codes], outputs)


def _frame(predictions: Any) -> pd.DataFrame:
    if isinstance(predictions, pd.Series):
        frame = predictions.to_frame()
    elif has_names(predictions):
        frame = to_pandas(predictions)
    else:
        frame = pd.DataFrame(np.atleast_1d(predictions))
    if (missing := frame.isna().any(axis=1)).any():
        raise InputError(
            f"{missing.sum():,} predictions are missing, the first in row {missing.argmax()}. "
            "Drop those rows, or fill them in."
        )
    return frame


def _holds_labels(values: pd.Series, output: str) -> bool:
    held = pd.api.types.infer_dtype(values)
    if held == "integer":
        count = values.nunique()
        codes = values.min() == 0 and values.max() + 1 == count <= MOST_CLASSES
        if output == "auto" and count > 2 and (count <= MOST_INTEGER_CLASSES or codes):
            raise InputError(
                f"The predictions are {count} whole numbers from {values.min()} to {values.max()}. "
                "Are they scores or labels? For scores, such as grades, give output='prediction'. "
                "For labels of classes give output='probability'."
            )
        return count > 1 and (output == "probability" or (output == "auto" and count == 2))
    return held not in ("floating", "mixed-integer-float", "decimal")


def _numbers(frame: pd.DataFrame) -> Floats:
    numbers = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(numbers).all():
        raise InputError("The predictions hold text or infinity. Give a finite score in each cell.")
    return numbers
