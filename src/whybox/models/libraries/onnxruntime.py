"""ONNX, as a session or as the path of a file."""

from pathlib import Path, PurePath
from typing import Any

import numpy as np

from whybox.core.containers import to_pandas
from whybox.core.errors import InputError, cause_of, listed
from whybox.core.outputs import are_probabilities, as_scores
from whybox.models.calls import Calls
from whybox.models.files import optional
from whybox.models.form import Form, refusal

DTYPES = {"float": "float32", "double": "float64", "string": "object"}


class Graph:
    """Pickles as the path of its file, if it has one, since a session cannot be pickled."""

    def __init__(self, source: Any) -> None:
        self.source = self.session = source
        if isinstance(source, str | PurePath):
            self.source = Path(source).resolve()
            runtime = optional("onnxruntime")
            try:
                self.session = runtime.InferenceSession(self.source)
            except Exception as error:  # its errors have no base of their own
                raise InputError(
                    f"{source} cannot be loaded ({cause_of(error)}). Give a whole ONNX file."
                ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.source,)

    def run(self, inputs: Any) -> list[Any]:
        """A graph takes one matrix, or one input for each column."""
        frame, slots, feed = to_pandas(inputs), self.session.get_inputs(), {}
        for place, slot in enumerate(slots):
            kind = slot.type.removeprefix("tensor(").removesuffix(")")
            cells = frame if len(slots) == 1 else frame.iloc[:, [place]]
            feed[slot.name] = cells.to_numpy(DTYPES.get(kind, kind)).reshape(
                (len(frame), -1)[: len(slot.shape) or 2]
            )
        # An export may have fixed the number of rows at one.
        step = 1 if slots[0].shape[:1] == [1] else len(frame)
        parts = [
            self.session.run(None, {name: cells[at : at + step] for name, cells in feed.items()})
            for at in range(0, len(frame), step)
        ]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def __call__(self, inputs: Any) -> Any:
        scores = self.run(inputs)[-1]
        return [list(row.values()) for row in scores] if isinstance(scores[0], dict) else scores


def calls(model: Any, inputs: Any) -> Calls:
    graph, rows = Graph(model), inputs.shape[0]
    *before, last = graph.run(inputs)
    if not before:
        classes = tuple(last[0]) if isinstance(last[0], dict) else None
        return Calls({}, classes, rows, bare=graph, may_be_labels=last.dtype.kind in "iu")
    scores = as_scores(graph(inputs), rows)
    if len(before) > 1 or before[0].dtype.kind == "f" or not are_probabilities(scores):
        outputs = listed(output.name for output in graph.session.get_outputs())
        raise InputError(
            f"The graph's outputs {outputs} are not a label and its probabilities. "
            "Pass a function that runs the session and returns the scores to explain."
        )
    classes = tuple(last[0] if isinstance(last[0], dict) else range(max(2, scores.shape[1])))
    if not isinstance(last[0], dict) and (before[0].ravel() != scores.argmax(axis=1)).any():
        classes = tuple(f"column {place}" for place in classes)  # they are not the labels
    return Calls({"probability": graph}, classes, 2 * rows)


def read(model: Any, scale: str, inputs: Any) -> Form:
    remedy = "If it was exported from trees or a linear model, pass that model"
    raise refusal("An ONNX graph is run, not read", remedy)


def names(model: Any) -> list[str] | None:
    slots = Graph(model).session.get_inputs()
    return [slot.name for slot in slots] if len(slots) > 1 else None
