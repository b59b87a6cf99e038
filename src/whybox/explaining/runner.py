"""A method fitted to one model and background: turns tables into explanations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import has_names, to_pandas
from whybox.core.log import log_scores, split_log
from whybox.core.outputs import Outputs
from whybox.core.players import Players
from whybox.core.table import Schema, Table
from whybox.methods.protocol import Batch, Fitted
from whybox.models.adapter import Model, Scorer
from whybox.results.explanation import Explanation

Parts = dict[str, np.ndarray]  # an explanation's arrays, with rows first and targets last
EXTRA = "diagnostic:"


@dataclass(frozen=True, eq=False)
class Runner:
    model: Model | None
    logs_labels: bool
    outputs: Outputs
    schema: Schema
    players: Players
    target: Any
    fitted: Fitted
    settings: Mapping[str, Any]
    doubt: str = ""  # holds for every row

    def explain(
        self, X: Any, predictions: Any = None, advance: Callable[[int], object] | None = None
    ) -> Explanation:
        X, predictions = split_log(X, predictions)
        data = self.schema.align(X)
        logged = self.logged_scores(predictions, len(data))
        whole: Parts = {}
        model_rows = self.settings["setup_model_rows"]
        for start in range(0, len(data), self.fitted.batch_rows):
            part = slice(start, start + self.fitted.batch_rows)
            rows = self.schema.encode(data.iloc[part])
            arrays, calls = self._explain_batch(rows, None if logged is None else logged[part])
            for name, array in arrays.items():
                if name not in whole:
                    whole[name] = np.empty((len(data), *array.shape[1:]), array.dtype)
                whole[name][part] = array
            model_rows += calls
            if advance is not None:
                advance(len(rows))
        return self._assemble(whole, X, data, model_rows)

    def logged_scores(self, predictions: Any, rows: int) -> Floats | None:
        if predictions is None:
            return None
        return log_scores(predictions, rows, self.outputs, self.logs_labels)

    def _explain_batch(self, rows: Table, logged: Floats | None) -> tuple[Parts, int]:
        scorer = inputs = None
        if self.model is not None:
            scorer = Scorer(self.model, rows.schema)
            inputs = self.model.transform(rows.native())
            scores = self.model.score_inputs(inputs)
        else:
            scores = self.fitted.predict(rows) if logged is None else logged  # type: ignore[attr-defined]
        chosen = self.outputs.choose(scores, self.target)
        columns = np.zeros((len(rows), 1), np.intp) if self.outputs.binary else chosen
        batch = Batch(rows, scores, columns, inputs, scorer)
        found = self.fitted.explain(batch)
        optional = {
            "values": found.values,
            "base_values": found.base_values,
            "predictions": batch.predictions,
            "std_errors": found.std_errors,
            "interactions": found.interactions,
        }
        arrays: Parts = {name: array for name, array in optional.items() if array is not None}
        if self.outputs.binary and not chosen.all():
            arrays = self._for_classes(arrays, chosen[0])
        arrays["targets"] = chosen
        if self.doubt or found.doubts is None:
            arrays["doubts"] = np.full(len(rows), self.doubt, object)
        else:
            arrays["doubts"] = found.doubts.astype(object, copy=False)
        arrays |= {EXTRA + name: array for name, array in found.row_diagnostics.items()}
        if self.outputs.binary and not chosen.any() and EXTRA + "residual" in arrays:
            arrays[EXTRA + "residual"] = -arrays[EXTRA + "residual"]
        return arrays, 0 if scorer is None else scorer.rows + len(rows)

    def _for_classes(self, positive: Parts, classes: Ints) -> Parts:
        """A binary model's negative class mirrors its positive one."""
        mirrors: dict[str, Callable[[Floats], Floats]] = {
            "base_values": self.outputs.opposite,
            "predictions": self.outputs.opposite,
            "std_errors": np.positive,
        }
        return {
            name: np.concatenate([mirrors.get(name, np.negative)(array), array], -1)[..., classes]
            for name, array in positive.items()
        }

    def _assemble(self, whole: Parts, X: Any, data: pd.DataFrame, model_rows: int) -> Explanation:
        doubts, chosen = whole.pop("doubts"), whole.pop("targets")
        extras = {n.removeprefix(EXTRA): whole.pop(n) for n in list(whole) if n.startswith(EXTRA)}
        labels = np.array(self.outputs.labels)
        targets = None
        if self.outputs.wants_all(self.target):
            targets = labels
        else:
            whole = {name: array[..., 0] for name, array in whole.items()}
            targets = labels[chosen[:, 0]] if len(labels) > 1 else None
        names = list(self.players.names)
        if (order := _callers_order(X, data)) is not None:
            data, places = data.iloc[:, order], pd.unique(self.players.of_column[order])
            names = [names[place] for place in places]
            for name in whole.keys() & {"values", "std_errors", "interactions"}:
                whole[name] = whole[name][:, places]
            if "interactions" in whole:
                whole["interactions"] = whole["interactions"][:, :, places]
        values = whole["values"]
        return Explanation(
            values=values,
            base_values=whole["base_values"],
            predictions=whole["predictions"],
            std_errors=np.zeros(values.shape) if self.fitted.exact else whole.get("std_errors"),
            doubts=doubts,
            feature_names=names,
            data=data.copy(deep=isinstance(X, np.ndarray)),  # the caller may refill an array
            method=self.settings["method"],
            output=self.outputs.scale,
            targets=targets,
            model_rows=model_rows,
            settings=self.settings,
            diagnostics=dict(self.fitted.diagnostics),
            row_diagnostics=extras,
            interactions=whole.get("interactions"),
        )


def _callers_order(X: Any, aligned: pd.DataFrame) -> Ints | None:
    """How to put aligned columns back in the order of `X`, if that is another."""
    if not has_names(X):
        return None
    places = to_pandas(X[:1]).columns.get_indexer(aligned.columns)
    return np.argsort(places) if places.min() >= 0 and (np.diff(places) < 0).any() else None
