"""What a method is given, and what it returns.

A method is a frozen dataclass of settings. Its `fit` does all that is common to the rows; the
result then explains one batch at a time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError
from whybox.core.log import Log
from whybox.core.outputs import Outputs
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model, Scorer


@dataclass(frozen=True, eq=False)
class Problem:
    source: Model | Log
    outputs: Outputs
    background: Table  # the caller's, or else the first rows explained
    has_background: bool  # whether the caller gave one
    players: Players
    seed: int
    n_jobs: int
    first_rows: Any = (
        None  # rows about to be explained, if known: for diagnostics, never for values
    )

    @property
    def model(self) -> Model:
        if not isinstance(self.source, Model):
            raise InputError("This method needs a model. With only predictions, use 'mashap'.")
        return self.source

    @cached_property
    def score(self) -> Scorer:
        """For model calls during `fit`. Later calls go through the batch's own scorer."""
        return Scorer(self.model, self.background.schema)


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows to explain. Their schema extends the background's, so `score` takes any mix of both."""

    rows: Table
    scores: Floats  # (rows, outputs): the model's, or the logged ones
    columns: Ints  # (rows, targets): which outputs to explain for each row
    inputs: Any  # the rows as the final estimator sees them; None without a model
    scorer: Scorer | None

    @property
    def predictions(self) -> Floats:
        """(rows, targets)."""
        return np.take_along_axis(self.scores, self.columns, axis=1)

    def score(self, matrix: Floats) -> Floats:
        """(any rows, outputs), counted towards `model_rows`."""
        assert self.scorer is not None
        return self.scorer(matrix)


@dataclass(frozen=True, eq=False)
class Attribution:
    values: Floats  # (rows, players, targets)
    base_values: Floats  # (rows, targets)
    std_errors: Floats | None = None  # like `values`; None if exact or unknowable
    doubts: np.ndarray | None = None  # (rows,) objects: why a row is unreliable, or ""
    row_diagnostics: Mapping[str, Floats] = field(default_factory=dict)  # each (rows,)
    interactions: Floats | None = None  # (rows, players, players, targets)


class Fitted(Protocol):
    """Picklable, and safe to call from several threads."""

    @property
    def exact(self) -> bool:
        """Whether the values of every row have no error."""

    @property
    def batch_rows(self) -> int:
        """How many rows to explain at a time: a step of the progress bar."""

    @property
    def diagnostics(self) -> Mapping[str, float]:
        """Figures measured by `fit`."""

    def explain(self, batch: Batch) -> Attribution: ...


class Method(Protocol):
    name: ClassVar[str]

    def fit(self, problem: Problem) -> Fitted: ...
