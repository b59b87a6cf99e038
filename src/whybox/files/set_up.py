"""An explainer for a file, set up as one library call on the whole file would be."""

from typing import Any

import pandas as pd

from whybox.core.errors import InputError, listed
from whybox.explaining.explainer import Explainer
from whybox.explaining.prepare import NoBackgroundError
from whybox.files.names import find_column
from whybox.files.read import InputTables
from whybox.results.explanation import Explanation

FIRST_ROWS = 4


def set_up(
    model: Any, tables: InputTables, groups: Any, seed: int, **choices: Any
) -> tuple[Explainer, Explanation]:
    """With the explanation of the first few rows, which shows that it works."""
    if not isinstance(groups, str):
        groups = {
            name: [find_column(tables.features, member) or member for member in members]
            for name, members in groups.items()
        }
    choices |= {"groups": groups, "categorical": tables.categorical, "progress": False}
    background, weights = tables.reference(seed)
    try:
        if model is None:
            explainer = Explainer(None, seed=seed, **choices)
            explainer.fit(*_log(tables, background, weights, seed))
        else:
            explainer = Explainer(
                model, background, background_weights=weights, seed=seed, **choices
            )
        return explainer, next(explainer.stream(tables.data.chunks(FIRST_ROWS), tables.logged))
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
