"""What explanations are judged on: some rows, a background, and one score of a model a row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import Container, to_pandas
from whybox.core.errors import InputError
from whybox.core.inputs import as_rows
from whybox.core.options import check_output, check_seed
from whybox.core.outputs import Outputs, output_in_words, runner_up
from whybox.core.players import Groups, Players
from whybox.core.table import Schema, Table
from whybox.models.adapter import Model, Scorer, input_names


@dataclass(frozen=True, eq=False)
class DrawnRows:
    """The rows of the caller's table that are judged."""

    frame: pd.DataFrame  # the whole table
    container: Container
    places: Ints

    @classmethod
    def draw(cls, X: Any, n_rows: int | None, seed: int) -> "DrawnRows":
        """`n_rows` rows at random, in their order; all rows if there are no more."""
        if n_rows is not None and (not isinstance(n_rows, int | np.integer) or n_rows < 1):
            raise InputError(f"n_rows={n_rows!r} cannot be used. Give a count, or None for all.")
        check_seed(seed)
        X = as_rows(X)
        frame = to_pandas(X)
        places = np.random.default_rng(seed).permutation(len(frame))[:n_rows]
        return cls(frame, Container.of(X), np.sort(places))

    @property
    def index(self) -> pd.Index:
        return self.frame.index[self.places]

    def rows(self, places: Ints | None = None) -> Any:
        """The judged rows, or those at `places`, in the caller's kind of table."""
        return self.container.wrap(self.frame.iloc[self.places if places is None else places])

    def labels_at(self, places: Ints) -> np.ndarray:
        """The index of some rows, as one column."""
        return self.frame.index[places].to_flat_index().to_numpy()

    def labels(self, y: Any) -> pd.Series:
        """`y` as one label for each row of the whole table, by position."""
        labels = np.asarray(y)
        if labels.shape not in ((len(self.frame),), (len(self.frame), 1)):
            raise InputError(
                f"y has shape {labels.shape} for {len(self.frame):,} rows. Give one label a row."
            )
        return pd.Series(labels.ravel()).infer_objects()


@dataclass(frozen=True)
class Options:
    """What whybox's own methods are run with."""

    output: str = "auto"
    target: Any = None
    categorical: Sequence[Hashable] = ()
    seed: int = 0
    n_jobs: int | None = None
    groups: Groups | None = None
    weights: Floats | None = None  # of the background's rows


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The rows that are judged, with the model, its scores and the class explained for each."""

    estimator: Any
    model: Model
    sample: DrawnRows
    options: Options
    rows: Any  # in the caller's kind of table, with the model's columns
    background: Any  # likewise, or None
    table: Table  # `rows` as numbers
    scores: Floats  # (rows, outputs)
    chosen: Ints  # (rows,): the class explained, as a position among the labels
    rivals: Ints | None = None  # (rows,): the class whose score is taken from it, if any

    @classmethod
    def of(
        cls,
        estimator: Any,
        sample: DrawnRows,
        background: Any,
        options: Options,
        any_output: bool = False,
    ) -> "ScoredRows":
        """With `any_output`, a regressor's first output will do until another is chosen."""
        check_output(options.output)
        rows = sample.rows()
        table = Table.of(rows, input_names(estimator), options.categorical)
        model = Model.of(estimator, table, options.output)
        if any_output and options.target is None and model.outputs.wants_all(None):
            options = replace(options, target=0)
        if model.outputs.wants_all(options.target):
            raise InputError(
                "Explanations are judged on one score a row. Name one class as target, "
                "or give the model as a function that returns one score."
            )
        schema = table.schema
        scores = Scorer(model, schema)(table.matrix)
        chosen = model.outputs.choose(scores, options.target)[:, 0]
        rows = schema.container.wrap(schema.align(rows))
        if background is not None:
            background = schema.container.wrap(schema.align(background, "The background"))
        return cls(estimator, model, sample, options, rows, background, table, scores, chosen)

    def against_runner_up(self) -> "ScoredRows":
        """With many classes, judge the margin over the runner-up: unlike odds, it is additive."""
        if self.scores.shape[1] == 1 or self.options.target is not None:
            return self
        return replace(self, rivals=runner_up(self.scores, self.chosen))

    def take(self, places: Ints) -> "ScoredRows":
        """The same, on some of the rows."""
        return replace(
            self,
            sample=replace(self.sample, places=self.sample.places[places]),
            rows=self.schema.container.wrap(to_pandas(self.rows).iloc[places]),
            table=self.table[places],
            scores=self.scores[places],
            chosen=self.chosen[places],
            rivals=None if self.rivals is None else self.rivals[places],
        )

    @property
    def schema(self) -> Schema:
        return self.table.schema

    @cached_property
    def players(self) -> Players:
        return Players.of(self.table, self.options.groups)

    def rows_at(self, places: Ints) -> Any:
        """Any rows of the whole table, in ascending order, in the form of `rows`."""
        sample = self.sample
        frame = sample.frame if len(places) == len(sample.frame) else sample.frame.iloc[places]
        return self.schema.container.wrap(self.schema.align(sample.container.wrap(frame)))

    @cached_property
    def reference(self) -> Table:
        """The background as numbers. Its schema also decodes the rows."""
        return self.schema.encode(self.background, "The background")

    def explained(self, scores: Floats) -> Floats:
        """(rows, ..., outputs) scores to (rows, ...): each row's own function."""
        outputs = self.model.outputs
        if outputs.binary and not self.chosen[0]:
            return outputs.opposite(scores[..., 0])
        return self.of_classes(scores)

    def of_classes(self, by_class: Floats) -> Floats:
        return of_classes(by_class, self.chosen, self.rivals)

    def describe(self) -> str:
        """The function that is explained, in words."""
        return describe(self.model.outputs, self.chosen, self.rivals is not None)

    def compared_with(self) -> str:
        """The background, in words."""
        weighted = "weighted " * (self.options.weights is not None)
        return f"a {weighted}background of {rows_in_words(self.background.shape[0])}"


def of_classes(by_class: Floats, chosen: Ints, rivals: Ints | None, sign: int = -1) -> Floats:
    """(rows, ..., classes) to (rows, ...): each row's class, less its rival. Errors add instead."""
    if by_class.shape[-1] == 1:
        return by_class[..., 0]
    rows = np.arange(len(by_class))
    own = by_class[rows, ..., chosen]
    return own if rivals is None else own + sign * by_class[rows, ..., rivals]


def describe(outputs: Outputs, chosen: Ints, has_rivals: bool) -> str:
    targets = np.array(outputs.labels)[chosen] if len(outputs.labels) > 1 else None
    return output_in_words(outputs.scale, targets, "the runner-up" if has_rivals else None)


def rows_in_words(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
