"""From a model to its `Form`."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from whybox.core.errors import WhyboxError
from whybox.core.players import Players
from whybox.core.scale import Scale
from whybox.core.table import Table
from whybox.models.adapter import Model
from whybox.models.form import Form, refusal
from whybox.models.libraries import hook
from whybox.models.pipeline import through
from whybox.models.sources import one_each
from whybox.models.wrappers import own_method

SAMPLE_ROWS = 128
DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error)


def read(model: Model, rows: Table, players: Players) -> Form:
    """The model's scores as a form over `players`, or an `UnsupportedModelError` that says why not.

    The form takes the rows that `model.transform` gives. `rows` show what the columns hold. Whoever
    explains a form must check it against the model's own scores.
    """
    outputs = model.outputs
    sample = rows[:: -(-len(rows) // SAMPLE_ROWS)].native()
    scale = "probability" if outputs.clipped else outputs.scale
    with _reading(model.final):
        form = read_final(model.final, scale, model.transform(sample))
        if outputs.binary:
            form = positive_class(form, scale)
        sources = through(model.steps, one_each(players.of_column, len(players)), sample)
    if form.width != outputs.width:
        raise refusal(f"The parts of this {type(model.final).__name__} do not match its outputs")
    return form.after((), sources).then(Scale.LOG_ODDS.link if outputs.clipped else None)


def read_final(final: Any, scale: str, inputs: Any) -> Form:
    name = type(final).__name__
    if method := own_method(final):
        raise refusal(f"{name} has a {method} of its own")
    return hook(final, "read")(final, scale, inputs)


def positive_class(form: Form, scale: str) -> Form:
    """One output for a binary model that scores both classes. Margins count by their difference."""
    if form.width != 2:
        return form
    return form.mapped(np.array([[0.0 if scale in ("probability", "prediction") else -1], [1]]))


@contextmanager
def _reading(final: Any) -> Iterator[None]:
    try:
        yield
    except WhyboxError:
        raise
    except DAMAGE as error:
        name = type(final).__name__
        raise refusal(f"The dump of this {name} is damaged or in an unknown format") from error
