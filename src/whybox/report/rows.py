"""What the plots, the reasons and the pages all say about single rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, listed
from whybox.core.table import Table
from whybox.report.text import as_text, cell_text
from whybox.results.explanation import Explanation
from whybox.results.rows import held_table

Z95 = 1.96  # standard errors on each side of a 95% interval
ROUNDING = 1e-9  # a smaller share of a row's largest value is no effect
MOST_SHOWN_MEMBERS = 4  # of a group's columns


def mean_sizes(values: Floats) -> Floats:
    """(rows, features): absolute values, averaged over the classes if there are several."""
    return np.abs(values) if values.ndim == 2 else np.abs(values).mean(axis=2)


def residuals(e: Explanation) -> Floats:
    """(rows,): what the values leave of the way from the base value to the prediction."""
    return e.predictions - e.base_values - e.values.sum(axis=1)


def column_of(e: Explanation, name: str) -> pd.Series:
    """One column of the data, by its label as text."""
    return e.data[next(label for label in e.data.columns.tolist() if str(label) == name)]


def cells_of(e: Explanation, name: str) -> Callable[[int], Any]:
    """Reads single rows of a column, without making a frame for it."""
    if (table := held_table(e)) is None:
        return column_of(e, name).tolist().__getitem__
    return partial(table.cell, place=table.schema.names.index(name))


def row_ids(labels: Iterable[Any]) -> list[str]:
    """Labels of an index as a person would type them."""
    return [
        ", ".join(row_ids(label)) if isinstance(label, tuple) else cell_text(label, digits=15)
        for label in labels
    ]


def one_class(e: Explanation, target: Any = None) -> Explanation:
    """Drop the axis of classes: keep `target`, or else each row's highest-scoring class."""
    if e.values.ndim == 2:
        if target is not None:
            raise InputError("target chooses among all classes. Explain with target='all' first.")
        return e
    assert e.targets is not None
    labels = [str(label) for label in e.targets]
    if target is not None and str(target) not in labels:
        raise InputError(f"target={target!r} is unknown. Choose among {listed(labels)}.")
    rows, chosen = np.arange(len(e)), e.predictions.argmax(axis=1)
    if target is not None:
        chosen[:] = labels.index(str(target))
    return replace(
        e,
        values=e.values[rows, :, chosen],
        std_errors=None if e.std_errors is None else e.std_errors[rows, :, chosen],
        base_values=e.base_values[rows, chosen],
        predictions=e.predictions[rows, chosen],
        targets=e.targets[chosen],
        interactions=None if e.interactions is None else e.interactions[rows, :, :, chosen],
    )


def columns_of(e: Explanation) -> list[list[pd.Series]]:
    """The data behind each feature: one column, or a group's."""
    columns = {str(label): values for label, values in e.data.items()}
    groups = e.record.groups
    return [[columns[each] for each in groups.get(name, [name])] for name in e.feature_names]


def as_numbers(columns: list[pd.Series]) -> tuple[Floats, bool]:
    """A feature's data as floats, and whether they have an order. A group has only NaN."""
    if len(columns) > 1:
        return np.full(len(columns[0]), np.nan), False
    table = Table.of(columns[0].to_frame())
    is_flag = pd.api.types.is_bool_dtype(columns[0])
    return table.matrix[:, 0], is_flag or not table.schema.is_category[0]


def shown_values(columns: list[pd.Series]) -> list[str | None]:
    """A feature's data as text, with a group's in brackets. None for a wide group."""
    if len(columns) > MOST_SHOWN_MEMBERS:
        return [None] * len(columns[0])
    rows = zip(*(as_text(values).to_pylist() for values in columns), strict=True)
    return [row[0] if len(row) == 1 else f"({', '.join(row)})" for row in rows]
