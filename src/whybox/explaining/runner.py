"""A method fitted to one model and background: turns tables into explanations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import has_names, in_row_order, to_pandas
from whybox.core.log import log_scores, split_log
from whybox.core.outputs import Outputs
from whybox.core.players import Players
from whybox.core.table import Schema
from whybox.explaining.forms import confirm_conversion
from whybox.explaining.witness import Witness
from whybox.methods.protocol import Attribution, Batch, Fitted, Learner
from whybox.models.adapter import Model, Scorer
from whybox.results.explanation import Explanation
from whybox.results.joining import joined
from whybox.results.record import Record

Advance = Callable[[int], object]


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

    @property
    def model(self) -> Model | None:
        return None if self.witness is None else self.witness.model

    @property
    def cells_a_row(self) -> int:
        """How many numbers one row's values take."""
        targets = len(self.outputs.labels) if self.outputs.wants_all(self.target) else 1
        return len(self.players) ** (2 if self.record.options.get("interactions") else 1) * targets

    def explain(
        self, X: Any, predictions: Any = None, advance: Advance | None = None
    ) -> Explanation:
        X, predictions = split_log(X, predictions)
        data = self.schema.align(X)
        logged = self.logged_scores(in_row_order(predictions, X, "predictions"), len(data))
        checks = self.record.setup_model_rows
        if self.witness is not None:
            self.witness.confirm()
            checks += len(self.witness)
            checks += confirm_conversion(self.witness.model, self.schema, X, data)
        data = data.copy(deep=isinstance(X, np.ndarray))  # the caller may refill an array
        whole = joined(self._batches(data, logged, advance), data)
        return self._in_callers_order(replace(whole, model_rows=whole.model_rows + checks), X)

    def logged_scores(self, predictions: Any, rows: int) -> Floats | None:
        if predictions is None:
            return None
        return log_scores(predictions, rows, self.outputs, self.logs_labels)

    def _batches(
        self, data: pd.DataFrame, logged: Floats | None, advance: Advance | None
    ) -> Iterator[Explanation]:
        size = self.fitted.batch_rows
        if self.model is not None and self.model.batch_size:
            size = min(size, self.model.batch_size)
        for start in range(0, len(data), size):
            part = slice(start, start + size)
            yield (e := self._batch(data.iloc[part], None if logged is None else logged[part]))
            if advance is not None:
                advance(len(e))

    def _batch(self, data: pd.DataFrame, scores: Floats | None) -> Explanation:
        rows = self.schema.encode(data)
        scorer = inputs = None
        if self.model is not None:
            scorer = Scorer(self.model, rows.schema)
            inputs = self.model.transform(rows.native())
            scores = self.model.score_inputs(inputs)
        elif scores is None:
            assert isinstance(self.fitted, Learner)  # only such a method takes a log
            scores = self.fitted.predict(rows)
        chosen = self.outputs.choose(scores, self.target)
        targets = np.zeros((len(rows), 1), np.intp) if self.outputs.binary else chosen
        batch = Batch(rows, scores, targets, inputs, scorer)
        found, predictions = self.fitted.explain(batch), batch.predictions
        if self.outputs.binary and not chosen.all():
            found = self._for_classes(found, chosen[0])
            predictions = _mirrored(predictions, self.outputs.opposite, chosen[0])
        calls = 0 if scorer is None else scorer.rows + len(rows)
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
        self, found: Attribution, predictions: Floats, chosen: Ints, data: pd.DataFrame, calls: int
    ) -> Explanation:
        labels, every = np.array(self.outputs.labels), self.outputs.wants_all(self.target)

        def shaped(array: Any) -> Any:
            return array if every or array is None else array[..., 0]

        values = shaped(found.values)
        doubts = np.full(len(data), "", object) if found.doubts is None else found.doubts
        return Explanation(
            values=values,
            base_values=shaped(found.base_values),
            predictions=shaped(predictions),
            # A view of one zero: an exact result takes no memory for its errors.
            std_errors=np.broadcast_to(0.0, values.shape)
            if self.fitted.exact
            else shaped(found.std_errors),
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
        columns = to_pandas(X[:1]).columns.get_indexer(e.data.columns)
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
