"""What a model's scores mean: their scale, their classes, and which of them to explain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, ModelError, listed
from whybox.core.scale import Scale


@dataclass(frozen=True)
class Outputs:
    """Scores are (rows, width). A binary model has one column: that of its positive class."""

    scale: str
    classes: tuple[Any, ...] | None
    width: int
    clipped: bool = False  # log-odds made from probabilities

    @property
    def binary(self) -> bool:
        return self.classes is not None and self.width == 1

    @property
    def exclusive(self) -> tuple[Any, ...]:
        """The classes, unless they are only two bare scores, which need not mirror each other."""
        return () if self.width == 2 else self.classes or ()

    @property
    def labels(self) -> tuple[Any, ...]:
        """What `target` may name: the classes, or the numbers of a regressor's outputs."""
        return self.classes or tuple(range(self.width))

    def wants_all(self, target: Any) -> bool:
        several_regressions = self.classes is None and self.width > 1
        if target is None:
            return several_regressions
        return isinstance(target, str) and target == "all" and "all" not in self.labels

    def choose(self, scores: Floats, target: Any) -> Ints:
        """(rows, targets): the positions in `labels` to explain."""
        if self.wants_all(target):
            return np.tile(np.arange(len(self.labels)), (len(scores), 1))
        if target is not None:
            return np.full((len(scores), 1), self.position(target))
        if len(self.labels) <= 2:
            return np.full((len(scores), 1), len(self.labels) - 1)
        return scores.argmax(axis=1)[:, None]

    def position(self, target: Any) -> int:
        if isinstance(target, list | np.ndarray | pd.Series):
            raise InputError("target takes one class. For several, give target='all'.")
        for spell in (lambda label: label, str):  # a command line has only text
            if spell(target) in (spelt := [spell(label) for label in self.labels]):
                return spelt.index(spell(target))
        if self.classes is None and self.width == 1:
            raise InputError(
                f"target={target!r} was given, but there are no classes. Leave it out."
            )
        raise InputError(f"target={target!r} is unknown. Choose {listed(self.labels)} or 'all'.")

    def opposite(self, scores: Floats) -> Floats:
        """A binary model's scores for its negative class."""
        return Scale(self.scale).opposite(scores)


def runner_up(scores: Floats, chosen: Ints) -> Ints:
    """(rows,): the class with the highest score, other than each row's `chosen` one."""
    return np.where(np.arange(scores.shape[1]) == chosen[:, None], -np.inf, scores).argmax(axis=1)


def output_in_words(scale: str, targets: np.ndarray | None, against: str | None) -> str:
    """The scale, the class of each row, and the class whose score is taken from it."""
    words = Scale(scale).words
    if targets is not None:
        one = len(targets) > 0 and (targets == targets[0]).all()
        words += f" of class {targets[0]}" if one else " of each row's predicted class"
    return words + (f" against {against}" if against else "")


def as_scores(returned: Any, rows: int) -> Floats:
    """Check what a model returned, and shape it as (rows, outputs)."""
    try:
        scores = np.asarray(returned, dtype=np.float64)
    except (TypeError, ValueError):
        raise ModelError(
            "The model returned values that are not numbers. Have it return scores or "
            "probabilities; to explain labels, pass them as predictions."
        ) from None
    if rows == 1:  # a model that squeezes its output drops the axis of a single row
        scores = np.atleast_2d(scores)
    if scores.ndim not in (1, 2) or len(scores) != rows or scores.size == 0:
        raise ModelError(
            f"The model returned shape {scores.shape} for {rows} rows. "
            "Have it return one score, or one score for each class, for every row."
        )
    if not np.isfinite(scores).all():
        raise ModelError(
            "The model returned NaN or infinity. Have it return a finite score for every row, "
            "also for rows that mix the columns of several."
        )
    return scores.reshape(rows, -1)


def are_probabilities(scores: Floats) -> bool:
    in_range = scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6
    return bool(in_range and (scores.shape[1] == 1 or np.allclose(scores.sum(1), 1, atol=1e-3)))


def infer_outputs(scores: Floats, output: str, classes: tuple[Any, ...] | None) -> Outputs:
    """The meaning of bare scores, from a function or a log. `output` says what is wanted."""
    width = scores.shape[1]
    wanted = output in ("probability", "log_odds")
    if wanted and not are_probabilities(scores):
        raise InputError(
            f"output={output!r} needs probabilities, but the scores run from {scores.min():.3g} to "
            f"{scores.max():.3g}. Leave output at 'auto' to explain them as they are."
        )
    if wanted or (output == "auto" and width > 1 and are_probabilities(scores)):
        scale = output if wanted else "probability"
        classes = classes or tuple(range(max(width, 2)))
        return Outputs(scale, classes, 1 if width == 2 else width, scale == "log_odds")
    classes = (classes or tuple(range(width))) if width > 1 else None
    return Outputs("prediction" if output == "auto" else output, classes, width)


def to_scale(scores: Floats, outputs: Outputs) -> Floats:
    """Bring scores to the width of `outputs`, and probabilities to log-odds if it asks for that."""
    if outputs.binary and scores.shape[1] == 2:
        two_margins = outputs.scale in ("margin", "log_odds") and not outputs.clipped
        scores = scores[:, 1:] - scores[:, :1] if two_margins else scores[:, 1:]
    if scores.shape[1] != outputs.width:
        raise ModelError(
            f"The model gave {scores.shape[1]} scores a row, after {outputs.width} at first. "
            "Have it return the same outputs for every batch."
        )
    return Scale.LOG_ODDS.link(scores) if outputs.clipped else scores
