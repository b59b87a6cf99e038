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
from whybox.core.options import check_output, check_seed
from whybox.core.table import Schema, Table
from whybox.models.adapter import Model, Scorer, input_names


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of the caller's table that are judged."""

    frame: pd.DataFrame  # the whole table
    container: Container
    places: Ints

    @classmethod
    def draw(cls, X: Any, n_rows: int | None, seed: int) -> "Sample":
        """`n_rows` rows at random, in their order; all rows if there are no more."""
        if n_rows is not None and (not isinstance(n_rows, int | np.integer) or n_rows < 1):
            raise InputError(f"n_rows={n_rows!r} cannot be used. Give a count, or None for all.")
        check_seed(seed)
        frame = to_pandas(X)
        places = np.random.default_rng(seed).permutation(len(frame))[:n_rows]
        return cls(frame, Container.of(X), np.sort(places))

    @property
    def index(self) -> pd.Index:
        return self.frame.index[self.places]

    def rows(self, places: Ints | None = None) -> Any:
        """The judged rows, or those at `places`, in the caller's kind of table."""
        return self.container.wrap(self.frame.iloc[self.places if places is None else places])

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


@dataclass(frozen=True, eq=False)
class Subject:
    estimator: Any
    model: Model
    sample: Sample
    options: Options
    rows: Any  # in the caller's kind of table, with the model's columns
    background: Any  # likewise
    table: Table  # `rows` as numbers
    scores: Floats  # (rows, outputs)
    chosen: Ints  # (rows,): the class explained, as a position among the labels
    rivals: Ints | None = None  # (rows,): the class whose score is taken from it, if any

    @classmethod
    def of(cls, estimator: Any, sample: Sample, background: Any, options: Options) -> "Subject":
        check_output(options.output)
        rows = sample.rows()
        table = Table.of(rows, input_names(estimator), options.categorical)
        model = Model.of(estimator, table, options.output)
        if model.outputs.wants_all(options.target):
            raise InputError(
                "Explanations are judged on one score a row. Name one class as target, "
                "or give the model as a function that returns one score."
            )
        schema = table.schema
        scores = Scorer(model, schema)(table.matrix)
        chosen = model.outputs.choose(scores, options.target)[:, 0]
        rows = schema.container.wrap(schema.align(rows))
        background = schema.container.wrap(schema.align(background, "The background"))
        return cls(estimator, model, sample, options, rows, background, table, scores, chosen)

    def against_runner_up(self) -> "Subject":
        """With many classes, judge the margin over the runner-up: unlike odds, it is additive."""
        if self.scores.shape[1] == 1:
            return self
        others = np.where(
            np.eye(self.scores.shape[1], dtype=bool)[self.chosen], -np.inf, self.scores
        )
        return replace(self, rivals=others.argmax(axis=1))

    def take(self, places: Ints) -> "Subject":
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
        """(rows, ..., classes) to (rows, ...): each row's class, less its rival."""
        if by_class.shape[-1] == 1:
            return by_class[..., 0]
        rows = np.arange(len(by_class))
        own = by_class[rows, ..., self.chosen]
        return own if self.rivals is None else own - by_class[rows, ..., self.rivals]

    def describe(self) -> str:
        """The function that is explained, in words."""
        outputs = self.model.outputs
        scale = outputs.scale.replace("_", "-")
        if self.rivals is not None:
            return f"{scale} of each row's predicted class over its runner-up"
        if outputs.classes is None:
            return scale
        if (self.chosen == self.chosen[0]).all():
            return f"{scale} of class {outputs.classes[self.chosen[0]]}"
        return f"{scale} of each row's predicted class"
