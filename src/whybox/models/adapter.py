"""Any model as one function from rows to scores on a named scale."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, ModelError, WhyboxError, cause_of, listed
from whybox.core.outputs import Outputs, as_scores, infer_outputs, to_scale
from whybox.core.table import Schema, Table
from whybox.models.calls import Call, classes_of
from whybox.models.libraries import hook
from whybox.models.pipeline import first_step
from whybox.models.wrappers import transformed, unwrap

PROBE_ROWS = 8
BATCH_ROWS = 2**16
BATCH_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Model:
    """A pipeline's `steps`, then its `final` estimator, booster or function."""

    steps: tuple[Any, ...]
    final: Any
    call: Call
    outputs: Outputs
    probed: int  # rows sent to the model to learn what it returns
    batch_size: int | None = None  # the most rows that the caller allows in one call

    @classmethod
    def of(
        cls, model: Any, sample: Table, output: str = "auto", batch_size: int | None = None
    ) -> "Model":
        """Adapt `model`, trying it on the first rows of `sample`."""
        steps, final = unwrap(model)
        sample = sample[: min(PROBE_ROWS, batch_size or PROBE_ROWS)]
        with _calling():
            inputs = transformed(steps, sample.native())
            calls = hook(final, "calls")(final, inputs)
            if calls.by_scale:
                scale, source = _choose_scale(output, list(calls.by_scale))
                call = calls.by_scale[source]
                width = as_scores(call(inputs), len(sample)).shape[1]
                width = 1 if calls.classes and len(calls.classes) == 2 else width
                outputs = Outputs(scale, calls.classes, width, clipped=scale != source)
            elif callable(final):
                call = final
                classes = classes_of(getattr(final, "__self__", None))
                outputs = infer_outputs(as_scores(call(inputs), len(sample)), output, classes)
            else:
                raise InputError(
                    f"A {type(final).__name__} is not a model. "
                    "Give a fitted estimator, pipeline or booster, or a function of a table."
                )
        return cls(steps, final, call, outputs, calls.probed + len(sample), batch_size)

    @property
    def output(self) -> str:
        return self.outputs.scale

    def transform(self, native: Any) -> Any:
        """The caller's rows as the final estimator sees them."""
        with _calling():
            return transformed(self.steps, native)

    def score_inputs(self, inputs: Any) -> Floats:
        """(rows, outputs.width) scores of transformed rows."""
        rows = inputs.shape[0]
        with _calling():
            returned = self.call(inputs)
        return to_scale(as_scores(returned, rows), self.outputs)


class Scorer:
    """Scores matrices in batches of bounded size, and counts the rows. One for each call."""

    def __init__(self, model: Model, schema: Schema) -> None:
        self.model = model
        self.schema = schema
        self.batch_rows = max(
            1, min(model.batch_size or BATCH_ROWS, BATCH_CELLS // len(schema.columns))
        )
        self.rows = 0

    def __call__(self, matrix: Floats) -> Floats:
        """(rows, columns) to (rows, outputs.width)."""
        scores = np.empty((len(matrix), self.model.outputs.width))
        for start in range(0, len(matrix), self.batch_rows):
            part = slice(start, start + self.batch_rows)
            inputs = self.model.transform(self.schema.decode(matrix[part]))
            scores[part] = self.model.score_inputs(inputs)
        self.rows += len(matrix)
        return scores


def input_names(model: Any) -> list[Hashable] | None:
    """The columns that a model, or the owner of a bound method, was fitted on."""
    steps, final = unwrap(getattr(model, "__self__", model))
    first = first_step(steps)
    first = final if first is None else first
    names = hook(first, "names")(first)
    # Some libraries number the columns of an array.
    if names is None or all(name in (f"Column_{j}", str(j)) for j, name in enumerate(names)):
        return None
    return [str(name) for name in names]


def _choose_scale(output: str, offered: list[str]) -> tuple[str, str]:
    """The scale to explain, and the one on which to call the model for it."""
    if output == "auto" or (output == "margin" and offered[0] in ("log_odds", "log")):
        return offered[0], offered[0]
    if output in offered:
        return output, output
    if output == "log_odds" and "probability" in offered:
        return output, "probability"
    if output == "prediction" and "probability" in offered:  # what a booster predicts
        return "probability", "probability"
    raise InputError(f"This model has no output={output!r}. Choose among {listed(offered)}.")


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except (WhyboxError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(
            f"The model raised {cause_of(error)}. Check that it is "
            "fitted, and that it can predict on these columns with these types."
        ) from error
