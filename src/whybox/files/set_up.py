"""An explainer for a file, set up as one library call on the whole file would be."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from whybox.core.errors import InputError, UnsupportedModelError, listed
from whybox.explaining.explainer import Explainer
from whybox.explaining.prepare import NoBackgroundError
from whybox.files.names import find_column
from whybox.files.read import InputTables
from whybox.results.explanation import Explanation

FIRST_ROWS = 4


def set_up(
    model: Any,
    tables: InputTables,
    methods: Sequence[Any],
    groups: Any,
    seed: int,
    choices: dict[str, Any],
) -> tuple[Explainer, Explanation]:
    """By the first of `methods` that can read the model, and tried on the first few rows."""
    if not isinstance(groups, str):
        groups = {
            name: [find_column(tables.features, member) or member for member in members]
            for name, members in groups.items()
        }
    choices = choices | {"groups": groups, "categorical": tables.categorical, "seed": seed}
    background, weights = tables.reference(seed)

    def tried(method: Any) -> tuple[Explainer, Explanation]:
        make = partial(Explainer, model, method=method, progress=False, **choices)
        if model is None:
            explainer = make().fit(*_log(tables, background, weights, seed))
        else:
            explainer = make(background=background, background_weights=weights)
        return explainer, next(explainer.stream(tables.data.chunks(FIRST_ROWS), tables.logged))

    try:
        for method in methods[:-1]:
            with suppress(UnsupportedModelError):
                return tried(method)
        return tried(methods[-1])
    except NoBackgroundError:
        raise InputError(
            "These values say how a row differs from a background, and none was given. Pass "
            "--background FILE, such as the training data; naming DATA itself compares its "
            "rows with each other."
        ) from None


def _log(
    tables: InputTables, background: pd.DataFrame | None, weights: pd.Series | None, seed: int
) -> tuple[Any, ...]:
    """The arguments of `Explainer.fit`. A background that has predictions is itself the log."""
    if background is not None and set(tables.outcomes) <= set(background):
        log, background = background, None
    else:
        log = tables.held(tables.data, seed)
        if background is None and tables.weights:
            weights = log[tables.weights]
    rows = log[tables.features]
    tables.notes.extend(_on_identifiers(rows))
    reference = None if background is None else background[tables.features]
    return rows, log[tables.logged], reference, weights


def _on_identifiers(rows: pd.DataFrame) -> list[str]:
    """With a log, no model says which columns are features."""
    suspects = [
        name
        for name, values in rows.iloc[:10_000].items()
        if values.dtype.kind in "iuO" and len(values) >= 100 and values.is_unique
    ]
    advice = f"No two rows share a value of {listed(suspects)}. If it names them, pass it as --id."
    return [advice] if suspects else []
