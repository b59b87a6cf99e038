"""An explainer for a file, set up as one library call on the whole file would be."""

from functools import partial
from typing import Any

import pandas as pd

from whybox.core.errors import InputError, listed
from whybox.explaining.explainer import Explainer
from whybox.explaining.prepare import NoBackgroundError
from whybox.files.names import find_column
from whybox.files.read import InputTables


def set_up(model: Any, tables: InputTables, groups: Any, seed: int, **choices: Any) -> Explainer:
    data, features = tables.data, tables.features
    if not isinstance(groups, str):
        groups = {
            name: [find_column(features, member) or member for member in members]
            for name, members in groups.items()
        }
    make = partial(
        Explainer, model, groups=groups, categorical=tables.categorical, seed=seed, **choices
    )
    background, weights = tables.reference(seed)
    if model is not None:
        try:
            return make().fit(next(data.chunks(1000))[features], None, background, weights)
        except NoBackgroundError:
            raise InputError(
                "These values say how a row differs from a background, and none was given. Pass "
                "--background FILE, such as the training data; naming DATA itself compares its "
                "rows with each other."
            ) from None
    if background is not None and set(tables.outcomes) <= set(background):
        rows, logged = _split(background, tables)
        return make(rows, predictions=logged, background_weights=weights)
    frame = tables.held(data, seed)
    rows, logged = _split(frame, tables)
    tables.notes.extend(_on_identifiers(rows))
    if background is None and tables.weights:
        weights = frame[tables.weights]
    return make().fit(rows, logged, None if background is None else background[features], weights)


def _split(frame: pd.DataFrame, tables: InputTables) -> tuple[pd.DataFrame, Any]:
    return frame[tables.features], frame[tables.logged]


def _on_identifiers(rows: pd.DataFrame) -> list[str]:
    """With a log, no model says which columns are features."""
    suspects = [
        name
        for name, values in rows.iloc[:10_000].items()
        if values.dtype.kind in "iuO" and len(values) >= 100 and values.is_unique
    ]
    advice = f"No two rows share a value of {listed(suspects)}. If it names them, pass it as --id."
    return [advice] if suspects else []
