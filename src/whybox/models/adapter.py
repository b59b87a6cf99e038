"""Any model as one function from rows to scores on a named scale."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, ModelError, WhyboxError, cause_of, listed
from whybox.core.outputs import Outputs, as_scores, infer_outputs, to_scale
from whybox.core.table import Schema, Table
from whybox.models.calls import Call, Calls, votes
from whybox.models.libraries import hook
from whybox.models.pipeline import first_step, is_known
from whybox.models.wrappers import SCALES, own_method, owner, transformed, unwrap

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
    # The steps from the first undeclared one on. They count as part of the final estimator.
    later: tuple[Any, ...] = ()

    @classmethod
    def of(
        cls, model: Any, sample: Table, output: str = "auto", batch_size: int | None = None
    ) -> "Model":
        """Adapt `model`, trying it on the first rows of `sample`."""
        sample = sample[: min(PROBE_ROWS, batch_size or PROBE_ROWS)]
        with _calling():
            steps, final = unwrap(model)
            inputs = transformed(steps, sample.native())
            calls = _calls(final, inputs)
            if (call := calls.bare) is None:
                scale, source = _choose_scale(output, list(calls.by_scale))
                call = calls.by_scale[source]
            scores = as_scores(call(copy(inputs)), len(sample))
        if calls.may_be_labels and output == "auto" and _is_yes_or_no(scores):
            call = partial(_never_a_third, call)
        if calls.bare is not None:
            outputs = infer_outputs(scores, output, calls.classes)
        else:
            width = 1 if len(calls.classes or ()) == 2 else scores.shape[1]
            outputs = Outputs(scale, calls.classes, width, clipped=scale != source)
        known = tuple(takewhile(is_known, steps))
        later, probed = steps[len(known) :], calls.probed + len(sample)
        return cls(known, final, call, outputs, probed, batch_size, later)

    @property
    def output(self) -> str:
        return self.outputs.scale

    def transform(self, native: Any) -> Any:
        """The caller's rows as the final estimator sees them."""
        with _calling():
            return transformed(self.steps, native)

    def score_inputs(self, inputs: Any) -> Floats:
        """(rows, outputs.width) scores of transformed rows, which are left as they are."""
        return self.score_own(copy(inputs))

    def score_own(self, inputs: Any) -> Floats:
        """The same for rows that nobody else needs, since a model may write to its input."""
        rows = inputs.shape[0]
        with _calling():
            returned = self.call(transformed(self.later, inputs))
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
            scores[part] = self.model.score_own(inputs)
        self.rows += len(matrix)
        return scores


def input_names(model: Any) -> list[Hashable] | None:
    """The columns that a model, or the owner of a bound method, was fitted on."""
    steps, final = unwrap(owner(model))
    first = first_step(steps)
    first = final if first is None else first
    names = hook(first, "names")(first)
    if names is None and first is not model:  # a package may record what its model does not
        names = hook(model, "names")(model)
    # Some libraries number the columns of an array.
    if names is None or all(name in (f"Column_{j}", str(j)) for j, name in enumerate(names)):
        return None
    return [str(name) for name in names]


def _calls(final: Any, inputs: Any) -> Calls:
    calls = hook(final, "calls")(final, inputs)
    # What a subclass returns comes before the raw score that it inherits, and may not follow.
    method = "predict_proba" if hasattr(final, "predict_proba") else "predict"
    if (
        own_method(final, [method, "decision_function"]) == method
        and (first := SCALES[method]) in calls.by_scale
    ):
        calls = replace(calls, by_scale={first: calls.by_scale[first]} | calls.by_scale)
    if calls.by_scale or calls.bare is not None:
        return calls
    if not callable(final):
        raise InputError(
            f"A {type(final).__name__} is not a model. "
            "Give a fitted estimator, pipeline or booster, or a function of a table."
        )
    if owner(final) is final or (method := final.__name__) not in SCALES:
        return Calls({}, bare=final)
    # A model's own method returns what the model says that it does.
    steps, estimator = unwrap(owner(final))
    own = hook(estimator, "calls")(estimator, transformed(steps, inputs))
    if method == "predict" and own.classes and hasattr(estimator, "fit"):  # not a bare booster
        return replace(own, by_scale={"prediction": partial(votes, final, own.classes)})
    if hasattr(estimator, "classes_") and not own.classes:  # several yes/no labels
        return replace(own, by_scale={SCALES[method]: final})
    return replace(own, by_scale={}, bare=final)


def _is_yes_or_no(scores: Floats) -> bool:
    """Other whole numbers are refused: they may stand for classes, unlike 0 and 1 alone."""
    is_whole = bool((scores == scores.round()).all())
    if is_whole and not np.isin(scores, (0, 1)).all():
        raise InputError(
            f"The model returns whole numbers such as {scores.max():g}, and does not say whether "
            "they are classes. If they are quantities, pass output='prediction'. If they are "
            "classes, give each a column, as in lambda X: np.eye(k)[model.predict(X)]."
        )
    return is_whole


def _never_a_third(call: Call, inputs: Any) -> Floats:
    _is_yes_or_no(scores := as_scores(call(inputs), inputs.shape[0]))
    return scores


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
