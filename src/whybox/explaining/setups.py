"""An explainer's set-ups: one, unless it is given rows in forms that the model tells apart."""

import copy
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.containers import has_names, in_row_order
from whybox.core.errors import InputError, ModelError, WhyboxError
from whybox.core.inputs import as_rows, has_form, records_in
from whybox.core.log import split_log
from whybox.core.table import Schema
from whybox.explaining.forms import form_of, holds, suits
from whybox.explaining.prepare import Choices, prepare
from whybox.explaining.runner import Runner
from whybox.methods.protocol import Learner
from whybox.models.expected import example_rows

MOST_FORMS = 4


@dataclass(eq=False)
class SetUps:
    choices: Choices
    model: Any
    background: Any
    weights: Floats | None
    first: Runner | None = None
    guessed: bool = False  # `first` was made ahead of any rows, from what the model says of itself
    learnt: bool = False  # `first` has been updated, and so cannot be made again
    by_form: dict[Hashable, Runner] = field(default_factory=dict)
    lock: Any = field(default_factory=Lock)

    def check_source(self, predictions: Any, needed: bool) -> None:
        if self.model is not None and predictions is not None:
            raise InputError("Both a model and predictions were given. Give one of them.")
        if needed and self.model is None and predictions is None:
            raise InputError("There is neither a model nor predictions. Give one of them.")

    def get_ready(self) -> None:
        """Set up and compile now, as far as that is possible before any rows are seen."""
        if self.background is not None:
            self.first = self._prepare(None, None).warmed()
        elif (rows := example_rows(self.model)) is not None:
            with suppress(WhyboxError):  # real rows, or a background given to `fit`, may do
                self.first, self.guessed = self._prepare(rows, None).warmed(), True
        else:
            _load_tree_kernels()

    def runner_for(self, X: Any, predictions: Any) -> Runner:
        """The set-up in the form of `X`, which is made now if there is none."""
        with self.lock:
            if self.first is None:
                self.first = self._prepare(X, predictions)
                if has_form(X):
                    self.by_form[form_of(X)] = self.first
                return self.first
            # With no background, the columns' kinds are only those that the first rows had.
            unsure = self.background is None
            if self.model is None or self.learnt or not (has_form(X) or unsure):
                return self.first
            form = form_of(X) if has_form(X) else ("cells", form_of(as_rows(X)))
            if form in self.by_form:
                return self.by_form[form]
            runner = self.first
            if (has_form(X) and not suits(runner.schema, X, runner.by_name)) or (
                unsure and not holds(runner.schema, as_rows(X))
            ):
                runner.confirmed()
                try:
                    runner = self._prepare(X, None)
                except ModelError:
                    runner.schema.encode(as_rows(X))  # where a cell is at fault, this names it
                    raise
            if len(self.by_form) == MOST_FORMS:
                del self.by_form[next(iter(self.by_form))]
            self.by_form[form] = runner
            return runner

    def updated(self, runner: Runner, X: Any, predictions: Any, refit: bool) -> "SetUps":
        if not isinstance(runner.fitted, Learner):
            raise InputError("Only a 'mashap' explainer can be updated. Make a new Explainer.")
        self.check_source(predictions, needed=True)
        calls = runner.confirmed()
        X, predictions = split_log(as_rows(X), predictions)
        rows = runner.schema.encode(X).copy()
        scores = runner.logged_scores(in_row_order(predictions, X, "predictions"), len(rows))
        fitted, spent = runner.fitted.update(rows, scores, refit)
        size = len(fitted.problem.background)
        record = replace(runner.record, setup_model_rows=calls + spent, background_rows=size)
        new = copy.copy(self)
        new.first = replace(runner, schema=rows.schema, fitted=fitted, record=record)
        new.by_form, new.learnt = {}, True
        return new

    def for_workers(self) -> "SetUps":
        """A cluster runs a task on each core, so each task keeps to one thread."""
        first = self.first and replace(self.first, n_jobs=1)
        choices = replace(self.choices, n_jobs=1)
        return replace(self, choices=choices, first=first, by_form={}, lock=Lock())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=Lock())

    def _prepare(self, X: Any, predictions: Any) -> Runner:
        self.check_source(predictions, needed=True)
        choices, model = self.choices, self.model
        background, weights = self.background, self.weights
        if model is None:
            log = as_rows(X)
            return prepare(
                choices, log=log, predictions=predictions, background=background, weights=weights
            )
        if background is not None:
            # A dict or a list has no form that a model takes, so the background lends its own.
            rows = X if has_form(X) else None
            return prepare(choices, model=model, background=background, weights=weights, rows=rows)
        if weights is not None:
            raise InputError("background_weights belong to a background. Give its rows too.")
        try:
            runner = prepare(choices, model=model, rows=as_rows(X))
        except ModelError:
            if (typed := _with_categories(as_rows(X), example_rows(model))) is None:
                raise
            return prepare(choices, model=model, rows=typed)
        if records_in(X) and not (runner.by_name or choices.feature_names):
            raise InputError(
                "Records are matched by name, and the model has no names for its columns. Pass "
                "them as feature_names, in the order of training."
            )
        return runner


@cache
def _load_tree_kernels() -> None:
    """Only trees do without a background, and their kernels are most of a first call's time."""
    from sklearn.tree import DecisionTreeRegressor

    rows = np.eye(2)
    choices = Choices(None, "auto", None, None, (), None, seed=0, n_jobs=1, batch_size=None)
    prepare(choices, model=DecisionTreeRegressor().fit(rows, [0, 1]), rows=rows).warmed()


def _with_categories(rows: Any, example: Any) -> pd.DataFrame | None:
    """Rows with the categories that the model expects: records and Spark have no such type."""
    if not (isinstance(rows, pd.DataFrame) and has_names(example)):
        return None
    typed = rows.copy(deep=False)
    for name, dtype in example.select_dtypes("category").dtypes.items():
        label = Schema.own_label(name, list(rows.columns))
        if label in rows:
            known = rows[label].where(rows[label].isin(dtype.categories))
            typed[label] = known.astype(object).astype(dtype)
    return typed
