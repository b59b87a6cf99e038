"""From a model to its `Form`."""

import struct
from typing import Any

import numpy as np

from whybox.core.errors import UnsupportedModelError, cause_of
from whybox.core.players import Players
from whybox.core.scale import Scale
from whybox.core.table import Table
from whybox.models.adapter import Model
from whybox.models.calls import classes_of
from whybox.models.crosscheck import crosschecked
from whybox.models.form import Form, refusal
from whybox.models.libraries import hook
from whybox.models.pipeline import through
from whybox.models.sources import identity, one_each
from whybox.models.wrappers import own_method, transformed, unwrap

SAMPLE_ROWS = 128
DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error)


def read(model: Model, rows: Table, players: Players) -> Form:
    """The model's scores as a form over `players`, or an `UnsupportedModelError` that says why not.

    The form takes the rows that `model.transform` gives. `rows` show what the columns hold. Whoever
    explains a form must check it against the model's own scores.
    """
    try:
        return crosschecked(_read(model, rows, players), model, rows, players)
    except UnsupportedModelError:
        raise
    except DAMAGE as error:
        name = type(model.final).__name__
        cause = f"This {name} is damaged or in an unknown format ({cause_of(error)})"
        raise refusal(cause) from error


def _read(model: Model, rows: Table, players: Players) -> Form:
    outputs, steps = model.outputs, (*model.steps, *model.later)
    sample = rows[:: -(-len(rows) // SAMPLE_ROWS)].native()
    scale = "probability" if outputs.clipped else outputs.scale
    form = read_final(model.final, scale, transformed(steps, sample))
    steps, sources = through(steps, one_each(players.of_column, len(players)), sample)
    form = _positive_class(form, scale) if outputs.binary else form
    if form.width != outputs.width:
        raise refusal(f"The parts of this {type(model.final).__name__} do not match its outputs")
    form = form.after(steps[len(model.steps) :], sources)
    return form.then(Scale.LOG_ODDS.link if outputs.clipped else None)


def read_member(model: Any, scale: str, inputs: Any) -> Form:
    """The form of a model within a wrapper, over `inputs`. With two classes, it has one output."""
    steps, final = unwrap(model)
    form = read_final(final, scale, transformed(steps, inputs))
    if steps:
        form = form.after(*through(steps, identity(inputs.shape[1]), inputs))
    return _positive_class(form, scale) if len(classes_of(final) or ()) == 2 else form


def read_final(final: Any, scale: str, inputs: Any) -> Form:
    if method := own_method(final):
        raise refusal(
            f"{type(final).__name__} has a {method} of its own",
            "If that only calls another model, pass that one",
        )
    return hook(final, "read")(final, scale, inputs)


def _positive_class(form: Form, scale: str) -> Form:
    """One output for a binary model that scores both classes. Margins count by their difference."""
    if form.width != 2:
        return form
    return form.mapped(np.array([[0.0 if scale in ("probability", "prediction") else -1], [1]]))
