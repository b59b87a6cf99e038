"""A method fitted to one model and background: turns tables into explanations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from threading import Event
from typing import Any, cast

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints, zeros_view
from whybox.core.cells import CellReader
from whybox.core.containers import first_row, has_names, in_row_order, is_sparse, to_pandas
from whybox.core.log import log_scores, split_log
from whybox.core.outputs import Outputs
from whybox.core.players import Players
from whybox.core.table import Schema, Table
from whybox.explaining.forms import confirm_conversion, confirm_unused
from whybox.explaining.scheduling import check_room, in_order
from whybox.explaining.witness import Witness
from whybox.methods.protocol import (
    Attribution,
    Batch,
    Explaining,
    Fitted,
    Learner,
    SelfScoring,
    Unscored,
)
from whybox.models.adapter import Model, Scorer, input_names
from whybox.results.explanation import Explanation
from whybox.results.joining import Assembly
from whybox.results.record import Record

Advance = Callable[[int], object]
THREAD_ROWS = 64  # fewer are not worth a thread
CHUNK_CELLS = 2**22
NEVER = Event()


@dataclass(frozen=True, eq=False)
class Runner:
    witness: Witness | None  # None for a log
    logs_labels: bool
    outputs: Outputs
    schema: Schema
    players: Players
    target: Any
    fitted: Fitted
    record: Record
    n_jobs: int

    @property
    def model(self) -> Model | None:
        return None if self.witness is None else self.witness.model

    @property
    def cells_a_row(self) -> int:
        """How many numbers one row's values take."""
        targets = len(self.outputs.labels) if self.outputs.wants_all(self.target) else 1
        return len(self.players) ** (2 if self.record.options.get("interactions") else 1) * targets

    @property
    def chunk_rows(self) -> int:
        """How many rows of a stream to hold at a time."""
        return max(1, CHUNK_CELLS // max(self.cells_a_row, len(self.schema.columns)))

    def explain(
        self, X: Any, predictions: Any = None, advance: Advance | None = None, as_given: bool = True
    ) -> Explanation:
        """`as_given` says that the model could be called with `X` as it is."""
        X, predictions = split_log(X, predictions)
        data: pd.DataFrame | Table
        if is_sparse(X) and self.schema.container.library == "scipy":
            data = self.schema.encode(X).copy()
        else:  # the caller may refill an array
            data = self.schema.align(X).copy(deep=isinstance(X, np.ndarray))
        check_room(len(data), self.cells_a_row * (1 if self.fitted.exact else 2))
        logged = self.logged_scores(in_row_order(predictions, X, "predictions"), len(data))
        checks = self.confirmed()
        # Only mixed rows are ever made dense and sparse again.
        if self.model is not None and as_given and not (self._self_scoring and is_sparse(X)):
            checks += confirm_conversion(self.model, self.schema, X, data)
        if self.model is not None and not self.by_name:
            checks += confirm_unused(self.model, self.schema, X)
        whole = self._in_batches(data, logged, advance)
        return self._in_callers_order(replace(whole, model_rows=whole.model_rows + checks), X)

    def serve(self, X: Any) -> Explanation | None:
        """The same as `explain`, with fewer steps, if `X` is a few rows of familiar cells."""
        rows = self._cells.read(X)
        if rows is None or len(rows) > self._batch_rows:
            return None
        data = X.copy(deep=False) if isinstance(X, pd.DataFrame) else rows
        return self._batch(rows, data, None, NEVER, self.confirmed())

    def warmed(self) -> "Runner":
        """This runner after one row and a small batch, so that no request compiles a kernel."""
        if not self._self_scoring or self.witness is None:
            return self
        spent = self.record.setup_model_rows
        for count in (1, THREAD_ROWS) if self.fitted.exact else (1,):
            rows = self.witness.rows[np.zeros(count, np.intp)]
            spent = self._batch(rows, rows, None, NEVER, spent).model_rows
        return replace(self, record=replace(self.record, setup_model_rows=spent))

    def logged_scores(self, predictions: Any, rows: int) -> Floats | None:
        if predictions is None:
            return None
        return log_scores(predictions, rows, self.outputs, self.logs_labels)

    @cached_property
    def by_name(self) -> bool:
        """Whether the model knows its columns' names, and so needs them in no one order."""
        return self.witness is None or input_names(self.witness.original) is not None

    @cached_property
    def _cells(self) -> CellReader:
        return CellReader(self.schema, self.by_name, mixes_rows=not self._self_scoring)

    @cached_property
    def _self_scoring(self) -> Any:
        return self.fitted if isinstance(self.fitted, SelfScoring) else None

    @cached_property
    def _batch_rows(self) -> int:
        most = self.model and self.model.batch_size
        return min(self.fitted.batch_rows, most or self.fitted.batch_rows)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.outputs.labels)

    @cached_property
    def _fixed_choice(self) -> Ints | None:
        """(1, targets): the classes to explain, unless they depend on a row's scores."""
        if self.target is None and len(self._labels) > 2 and not self.outputs.wants_all(None):
            return None
        return self.outputs.choose(np.zeros((1, self.outputs.width)), self.target)

    def confirmed(self) -> int:
        """The model rows of the set-up, and of seeing that it still holds."""
        spent = self.witness.confirm(self._self_scoring is not None) if self.witness else 0
        return self.record.setup_model_rows + spent

    def _in_batches(
        self, data: pd.DataFrame | Table, logged: Floats | None, advance: Advance | None
    ) -> Explanation:
        # A model is the caller's code, which may not be safe to call from several threads.
        threads = self.n_jobs if self._self_scoring else 1
        rounds = -(-len(data) // (self._batch_rows * threads))
        size = max(-(-len(data) // (rounds * threads)), min(THREAD_ROWS, self._batch_rows))

        # A short first batch shows the pace soon.
        first = max(1, size // 32) if advance and not self._self_scoring else size
        parts = [slice(*ends) for ends in pairwise([0, *range(first, len(data), size), len(data)])]

        assembly = Assembly(data)

        def batch(part: slice, stop: Event) -> int:
            some = data[part] if isinstance(data, Table) else data.iloc[part]
            rows = some if isinstance(some, Table) else self.schema.encode(some)
            scores = None if logged is None else logged[part]
            assembly.put(part.start, self._batch(rows, some, scores, stop))
            return len(rows)

        for done in in_order(batch, parts, threads):
            if advance is not None:
                advance(done)
        return assembly.whole()

    def _batch(
        self, rows: Table, data: Any, scores: Floats | None, stop: Event, calls: int = 0
    ) -> Explanation:
        scorer = None if self.model is None else Scorer(self.model, rows.schema)
        fixed, binary = self._fixed_choice, self.outputs.binary
        chosen = None if fixed is None else fixed.repeat(len(rows), axis=0)
        targets = np.zeros((len(rows), 1), np.intp) if binary else chosen
        if self._self_scoring and scorer is not None:
            unscored = Unscored(rows, targets, scorer, stop)
            found, predictions, targets = self._self_scoring.explain_unscored(unscored)
        else:
            inputs = None
            if self.model is not None:
                inputs = self.model.transform(rows.native())
                scores, calls = self.model.score_inputs(inputs), calls + len(rows)
            elif scores is None:
                assert isinstance(self.fitted, Learner)  # only such a method takes a log
                scores = self.fitted.predict(rows)
            targets = self.outputs.choose(scores, self.target) if targets is None else targets
            batch = Batch(rows, scores, targets, inputs, scorer)
            found, predictions = cast(Explaining, self.fitted).explain(batch), batch.predictions
        chosen = targets if chosen is None else chosen
        if binary and not chosen.all():
            found = self._for_classes(found, chosen[0])
            predictions = _mirrored(predictions, self.outputs.opposite, chosen[0])
        calls += 0 if scorer is None else scorer.rows
        return self._explanation(found, predictions, chosen, data, calls)

    def _for_classes(self, positive: Attribution, classes: Ints) -> Attribution:
        """A binary model's negative class mirrors its positive one."""
        figures = dict(positive.row_diagnostics)
        if "residual" in figures and not classes.any():
            figures["residual"] = -figures["residual"]
        return replace(
            positive,
            values=_mirrored(positive.values, np.negative, classes),
            base_values=_mirrored(positive.base_values, self.outputs.opposite, classes),
            std_errors=_mirrored(positive.std_errors, np.positive, classes),
            interactions=_mirrored(positive.interactions, np.negative, classes),
            row_diagnostics=figures,
        )

    def _explanation(
        self, found: Attribution, predictions: Floats, chosen: Ints, data: Any, calls: int
    ) -> Explanation:
        labels, every = self._labels, self.outputs.wants_all(self.target)

        def shaped(array: Any) -> Any:
            return array if every or array is None else array[..., 0]

        values = shaped(found.values)
        doubts = np.full(len(values), "", object) if found.doubts is None else found.doubts
        return Explanation(
            values=values,
            base_values=shaped(found.base_values),
            predictions=shaped(predictions),
            std_errors=zeros_view(values.shape) if self.fitted.exact else shaped(found.std_errors),
            doubts=doubts.astype(object, copy=False),
            feature_names=list(self.players.names),
            data=data,
            output=self.outputs.scale,
            targets=labels if every else labels[chosen[:, 0]] if len(labels) > 1 else None,
            model_rows=calls,
            record=self.record,
            diagnostics=dict(self.fitted.diagnostics),
            row_diagnostics=found.row_diagnostics,
            interactions=shaped(found.interactions),
        )

    def _in_callers_order(self, e: Explanation, X: Any) -> Explanation:
        """The features in the order of the columns of `X`, where the model takes another."""
        if not has_names(X):
            return e
        columns = to_pandas(first_row(X)).columns.get_indexer(e.data.columns)
        if columns.min() < 0 or (np.diff(columns) > 0).all():
            return e
        order = np.argsort(columns)
        places = pd.unique(self.players.of_column[order])
        errors = e.std_errors
        return replace(
            e,
            values=e.values[:, places],
            std_errors=errors if errors is None or self.fitted.exact else errors[:, places],
            interactions=None
            if e.interactions is None
            else e.interactions[:, places][:, :, places],
            feature_names=[e.feature_names[place] for place in places],
            data=e.data.iloc[:, order],
        )


def _mirrored(positive: Any, opposite: Callable[[Floats], Floats], classes: Ints) -> Any:
    if positive is None:
        return None
    return np.concatenate([opposite(positive), positive], axis=-1)[..., classes]
