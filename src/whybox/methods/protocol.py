"""What a method is given, and what it returns.

A method is a frozen dataclass of settings. Its `fit` does all that is common to the rows; the
result then explains one batch at a time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, UnsupportedModelError
from whybox.core.log import Log
from whybox.core.outputs import Outputs
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model, Scorer
from whybox.results.record import Declaration

if TYPE_CHECKING:
    from whybox.models.form import Form

# What the methods that give Shapley values declare alike.
SHAPLEY_MEANING = (
    "An effect is the feature's share of the way from a baseline, the reference average, to the "
    "row's score. The baseline and the effects add up to the score."
)
SHAPLEY_POWER = "Shapley values, which add up to the output"


@dataclass(frozen=True, eq=False)
class Problem:
    """What `Method.fit` is given."""

    source: Model | Log
    outputs: Outputs
    background: Table  # without one: the log, or some rows that show what the columns hold
    has_background: bool  # whether the caller gave one
    players: Players
    seed: int
    n_jobs: int
    weights: Floats | None = None  # (background rows,): positive, with sum 1; None if all equal
    first_rows: Any = None  # about to be explained, if known: for diagnostics, never for values

    @property
    def model(self) -> Model:
        if not isinstance(self.source, Model):
            raise InputError("This method needs a model. With only predictions, use 'mashap'.")
        return self.source

    @cached_property
    def score(self) -> Scorer:
        """For model calls during `fit`. Later calls go through the batch's own scorer."""
        return Scorer(self.model, self.background.schema)

    @property
    def form(self) -> "Form":
        """The model as `models.reading.read` gives it, read once for all the methods that try."""
        if isinstance(self._form, UnsupportedModelError):
            raise self._form
        return self._form

    @cached_property
    def _form(self) -> "Form | UnsupportedModelError":
        from whybox.models.reading import read

        try:
            return read(self.model, self.background, self.players)
        except UnsupportedModelError as refusal:
            return refusal

    def mean(self, by_row: Floats) -> Floats:
        """The weighted mean of an array whose first axis runs over the background."""
        return np.average(by_row, axis=0, weights=self.weights)


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows to explain. Their schema extends the background's, so `score` takes any mix of both."""

    rows: Table
    scores: Floats  # (rows, outputs): the model's, or the logged ones
    targets: Ints  # (rows, targets): which outputs to explain for each row
    inputs: Any  # the rows as the final estimator sees them; None without a model
    scorer: Scorer | None

    @property
    def predictions(self) -> Floats:
        """(rows, targets)."""
        return np.take_along_axis(self.scores, self.targets, axis=1)

    def score(self, matrix: Floats) -> Floats:
        """(any rows, outputs), counted towards `model_rows`."""
        assert self.scorer is not None
        return self.scorer(matrix)


@dataclass(frozen=True, eq=False)
class Attribution:
    """What a method finds for one batch."""

    values: Floats  # (rows, players, targets)
    base_values: Floats  # (rows, targets)
    std_errors: Floats | None = None  # like `values`; None if exact or unknowable
    doubts: np.ndarray | None = None  # (rows,) objects: why a row is unreliable, or ""
    row_diagnostics: Mapping[str, Floats] = field(default_factory=dict)  # each (rows,)
    interactions: Floats | None = None  # (rows, players, players, targets)


@dataclass(frozen=True, eq=False)
class Unscored:
    """Rows to explain that the model has not seen, for a method that is `SelfScoring`."""

    rows: Table
    targets: Ints | None  # as in `Batch`; None asks for each row's highest output
    scorer: Scorer  # its calls count towards `model_rows`
    stop: Event  # set when the caller has given up, as by Ctrl-C

    @cached_property
    def inputs(self) -> Any:
        """The rows as the final estimator sees them. This takes pandas, if the model does."""
        return self.scorer.model.transform(self.rows.native())


class Scored(NamedTuple):
    found: Attribution
    predictions: Floats  # (rows, targets)
    targets: Ints  # (rows, targets)


class Fitted(Protocol):
    """Picklable, and safe to call from several threads. It is `Explaining` or `SelfScoring`."""

    @property
    def exact(self) -> bool:
        """Whether the values of every row have no error."""
        ...

    @property
    def batch_rows(self) -> int:
        """How many rows to explain at a time: a step of the progress bar."""
        ...

    @property
    def diagnostics(self) -> Mapping[str, float]:
        """Figures measured by `fit`."""
        ...


class Explaining(Protocol):
    """A fitted method that is given the rows with their scores."""

    def explain(self, batch: Batch) -> Attribution: ...


@runtime_checkable
class SelfScoring(Protocol):
    """A fitted method that holds its own copy of the model, and checks that copy itself.

    It is called through `explain_unscored` alone, with a batch on each of `n_jobs` threads.
    """

    def explain_unscored(self, batch: Unscored) -> Scored: ...


@runtime_checkable
class Learner(Protocol):
    """A fitted method that stands in for the model, and can learn from more rows."""

    @property
    def problem(self) -> Problem: ...

    def predict(self, rows: Table) -> Floats:
        """(rows, outputs), for rows that come without logged scores."""
        ...

    def update(self, rows: Table, scores: Floats | None, refit: bool) -> tuple[Any, int]:
        """The new fit, and how many rows the model scored for it."""
        ...


@runtime_checkable
class Noting(Protocol):
    """A fitted method that has something to tell the user."""

    @property
    def notes(self) -> list[str]:
        """Sentences for the printed result, the summary and the report."""
        ...


class MethodSettings(Protocol):
    """A `Method`, for callers' type checkers, some of which tell a property from a constant."""

    name: ClassVar[str]

    def fit(self, problem: Problem) -> object: ...


@runtime_checkable
class Method(Protocol):
    name: ClassVar[str]

    @property
    def declaration(self) -> Declaration: ...

    def fit(self, problem: Problem) -> Fitted: ...
