"""What the plots, the reasons and the pages all say about single rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.table import Table
from whybox.report.text import TEXT, as_text, cell_text, joined, number, shorten  # noqa: F401
from whybox.results.explanation import Explanation

Z95 = 1.96  # standard errors on each side of a 95% interval
ROUNDING = 1e-9  # a smaller share of a row's largest value is no effect
MOST_SHOWN_MEMBERS = 4  # of a group's columns


@dataclass(frozen=True, eq=False)
class Steps:
    """Each row's largest values, from the largest down, and the rest as one."""

    features: Ints  # (rows, steps)
    values: Floats  # (rows, steps)
    margins: Floats  # (rows, steps): half of the 95% interval; 0 where there is none
    others: int  # how many features are left
    rest: Floats  # (rows,): their sum

    @classmethod
    def of(cls, e: Explanation, most: int) -> "Steps":
        order = np.argsort(-np.abs(e.values), axis=1, kind="stable")
        values, top = np.take_along_axis(e.values, order, axis=1), order[:, :most]
        margins: Floats = np.zeros(top.shape)
        if e.std_errors is not None:
            margins = Z95 * np.take_along_axis(e.std_errors, top, axis=1)
        rest = values[:, most:]
        return cls(top, values[:, :most], margins, rest.shape[1], rest.sum(axis=1))


def mean_sizes(values: Floats) -> Floats:
    """(rows, features): absolute values, averaged over the classes if there are several."""
    return np.abs(values) if values.ndim == 2 else np.abs(values).mean(axis=2)


def residuals(e: Explanation) -> Floats:
    """(rows,): what the values leave of the way from the base value to the prediction."""
    return e.predictions - e.base_values - e.values.sum(axis=1)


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
    rows = np.arange(len(e))
    chosen = (
        e.predictions.argmax(axis=1) if target is None else rows * 0 + labels.index(str(target))
    )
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


def shown_values(e: Explanation, features: Ints) -> pa.Array:
    """As text, each row's own values of its `features`, row by row. Null for a wide group."""
    wanted = features.ravel()
    order = np.argsort(wanted, kind="stable")
    by_feature = np.split(order // features.shape[1], np.bincount(wanted).cumsum()[:-1])
    parts = [
        group_text(columns, rows)
        for columns, rows in zip(columns_of(e), by_feature, strict=False)
        if len(rows)
    ]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pa.concat_arrays(parts).take(places)


def group_text(columns: list[pd.Series], rows: Ints) -> pa.Array:
    if len(columns) > MOST_SHOWN_MEMBERS:
        return pa.nulls(len(rows), TEXT)
    first, *others = (as_text(values.iloc[rows]) for values in columns)
    if not others:
        return first
    return joined("(", first, *(part for text in others for part in (", ", text)), ")")
