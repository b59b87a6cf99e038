"""The form of a table: its container, the order of its columns, and their types.

A model may score the same values differently in another form. We explain the caller's prediction,
so the background takes the form of the rows. Where the rows must be converted instead, as when a
column of integers meets one with fractions, the model itself shows that nothing changed.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Ints
from whybox.core.containers import Container, first_row, has_names, is_sparse, take, to_pandas
from whybox.core.errors import InputError, ModelError, listed
from whybox.core.table import Schema, Table
from whybox.explaining.witness import agree
from whybox.models.adapter import Model, Scorer

SAMPLE_ROWS = 4096
CHECKED_ROWS = 32
CHECKED_LEVELS = 256  # of each column


def some_of(rows: Any, most: int = SAMPLE_ROWS) -> Any:
    """At most `most` rows, from all over the table, in its own form."""
    size = rows.shape[0]
    return rows if size <= most else take(rows, np.linspace(0, size - 1, most).astype(np.intp))


def form_of(rows: Any) -> Hashable:
    """Equal for tables that one set-up serves alike."""
    library = Container.library_name(rows)
    if not has_names(rows):
        return library, rows.shape[1]
    dtypes = to_pandas(first_row(rows)).dtypes
    return library, tuple((label, t.kind in "biuf", _meaning(t)) for label, t in dtypes.items())


def same_form(rows: Any, background: Any) -> bool:
    """Whether both are pandas frames with the very same columns and types."""
    both = isinstance(rows, pd.DataFrame) and isinstance(background, pd.DataFrame)
    return both and rows.dtypes.equals(background.dtypes) and form_of(rows) == form_of(background)


def suits(schema: Schema, rows: Any, by_name: bool) -> bool:
    """Whether a set-up in the form of `schema` can serve `rows`, if need be after a conversion.

    `by_name` says that the model knows its columns' names, and so needs them in no one order.
    """
    library, ours = Container.library_name(rows), schema.container.library
    if library != ours and (not by_name or "scipy" in (library, ours)):
        return False
    if not has_names(rows):
        return not (schema.named and any(_meaning(column.dtype) for column in schema.columns))
    first = first_row(rows)
    known = set(schema.labels)
    if not by_name and [label for label in _labels(first) if label in known] != schema.labels:
        return False
    pairs = zip(schema.align(first).dtypes, schema.columns, strict=True)
    return all(_converts(_meaning(dtype), _meaning(column.dtype)) for dtype, column in pairs)


def holds(schema: Schema, rows: Any) -> bool:
    """Whether `rows` have the very names of `schema`, and cells of the same kinds."""
    try:
        schema.encode(some_of(rows, CHECKED_ROWS))
    except InputError:
        return False
    return not has_names(rows) or (schema.named and set(schema.labels) <= set(_labels(rows)))


def background_like(
    rows: Any, background: Any, names: Sequence[Hashable] | None, categorical: Sequence[Hashable]
) -> Table:
    """The background in the form of `rows`. `names` are the model's columns, if it knows them."""
    like = Table.of(some_of(rows, 1), names).schema
    if is_sparse(rows) and is_sparse(background):
        return Table.of(background, like.labels, categorical, "The background")
    if names is None and not has_names(rows) and has_names(background):
        frame = to_pandas(background)  # its names are all that there are
        like.align(frame.set_axis(range(frame.shape[1]), axis=1), "The background")
    else:
        frame = like.align(background, "The background")
    if has_names(rows):
        pairs = zip(frame.items(), like.align(first_row(rows)).dtypes, strict=True)
        cast = {
            label: _cast(values, dtype) for (label, values), dtype in pairs if values.dtype != dtype
        }
        frame = frame.copy(deep=False)
        for label, values in cast.items():
            frame[label] = values
    elif names is not None and has_names(background) and like.container.library == "numpy":
        own = Table.of(background, names, categorical, "The background")
        if suits(own.schema, rows, by_name=True):  # the model was fitted with names: keep them
            return own
    table = Table.of(frame, None, categorical, "The background")
    container = Container.of(rows).merged(Container.of(background))
    return Table(replace(table.schema, container=container), table.matrix)


def confirm_conversion(
    model: Model, schema: Schema, rows: Any, aligned: pd.DataFrame | Table
) -> int:
    """Refuse rows whose scores change in the form of `schema`. Returns the model rows spent."""
    if is_sparse(rows):  # mixed rows are made dense and back, which drops the zeros that it stores
        stored = rows.tocoo()
        places = np.unique(stored.row[stored.data == 0])[:SAMPLE_ROWS]
        cause = "without the zeros that the matrix stores. Call eliminate_zeros() on it"
    elif isinstance(aligned, Table) or (schema.named and not has_names(rows)):
        return 0
    else:
        changed = [
            label
            for (label, dtype), column in zip(aligned.dtypes.items(), schema.columns, strict=True)
            if dtype != column.dtype
            or _meaning(dtype) != _meaning(column.dtype)
            or label in schema.container.with_nan
        ]
        places = _telling_rows(aligned[changed], rows) if changed else np.arange(0)
        cause = (
            f"once {listed(changed)} can also hold the background's values. Give those columns the "
            "same type, levels and kind of missing value in the rows and in the background"
        )
    step = Scorer(model, schema).batch_rows
    for start in range(0, len(places), step):
        given = take(rows, places[start : start + step])
        table = schema.encode(given)
        converted = table.schema.decode(table.matrix)
        if has_names(given) and schema.named:
            labels = _labels(given)
            given = _columns(given, [schema.own_label(label, labels) for label in schema.labels])
        if (same := _scores_alike(model, given, converted)) is None:
            return 2 * start + len(table)
        if not same:
            raise InputError(f"The model scores these rows differently {cause}.")
    return 2 * len(places)


def confirm_unused(model: Model, schema: Schema, rows: Any) -> int:
    """Refuse rows with a column that the background lacks, if the model's scores depend on it."""
    labels = _labels(rows) if has_names(rows) and schema.named else []
    extra = [label for label in labels if label not in set(schema.labels)]
    if not extra:
        return 0
    step = Scorer(model, schema).batch_rows
    for start in range(0, len(rows), step):  # all of them: a column may matter to only a few
        given = take(rows, np.arange(start, min(start + step, len(rows))))
        fewer = _columns(given, [label for label in labels if label not in extra])
        try:
            same = _scores_alike(model, given, fewer)
        except ModelError:  # the model may take these rows only in the background's types
            same = _scores_alike(model, given, schema.encode(given).native())
        if same is None:
            return 2 * start + len(given)
        if not same:
            raise InputError(
                f"The model reads the column {listed(extra)}, which the background lacks. Add it "
                "there, or drop it from the rows."
            )
    return 2 * len(rows)


def shared_columns(rows: Any, background: Any) -> Any:
    """`rows` without the columns that the background lacks, such as ids."""
    if not (has_names(rows) and has_names(background)):
        return rows
    theirs = set(_labels(background))
    return _columns(rows, [label for label in _labels(rows) if label in theirs] or _labels(rows))


def _scores_alike(model: Model, given: Any, converted: Any) -> bool | None:
    """None if the caller gets no prediction from the rows as `given`.

    That takes a failure both before and after an answer for the others, which an outage is not.
    """
    theirs = None
    with suppress(ModelError):
        theirs = model.score_inputs(model.transform(given))
    ours = model.score_inputs(model.transform(converted))
    if theirs is None:
        with suppress(ModelError):
            theirs = model.score_inputs(model.transform(given))
    return None if theirs is None else agree(model, ours, theirs)


def _labels(rows: Any) -> list[Hashable]:
    return list(to_pandas(first_row(rows)).columns)


def _columns(rows: Any, labels: list[Hashable]) -> Any:
    return rows[labels] if isinstance(rows, pd.DataFrame) else rows.select(labels)


def _telling_rows(changed: pd.DataFrame, rows: Any) -> Ints:
    """The first rows, and the first with each level and each kind of gap."""
    places = [np.arange(min(CHECKED_ROWS, len(changed)))]
    for label, values in changed.items():
        places.append(np.flatnonzero(values.isna())[:1])
        if isinstance(values.dtype, pd.CategoricalDtype):
            places.append(np.flatnonzero(~values.duplicated())[:CHECKED_LEVELS])
        elif has_names(rows) and not isinstance(rows, pd.DataFrame):
            with suppress(KeyError):  # pandas shows null and NaN alike
                places.append(np.flatnonzero(np.asarray(rows[label].is_null()))[:1])
    return np.unique(np.concatenate(places))


def _meaning(dtype: Any) -> Hashable:
    """What a type adds to the values: the order of its levels, or its time zone."""
    if isinstance(dtype, pd.CategoricalDtype):
        return (dtype.ordered, *dtype.categories.tolist())
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    return None if zone is None else str(zone)


def _converts(theirs: Hashable, ours: Hashable) -> bool:
    """Whether one type's values keep their meaning under the other."""
    if theirs is None or theirs == ours:
        return True
    if not (isinstance(theirs, tuple) and isinstance(ours, tuple)) or theirs[0] != ours[0]:
        return False
    remaining = iter(ours[1:])
    return theirs[: len(ours)] == ours or all(level in remaining for level in theirs[1:])


def _cast(values: pd.Series, dtype: Any) -> pd.Series:
    """A column of the background in the rows' type, or as it is if that would change a value."""
    if isinstance(dtype, pd.CategoricalDtype):
        return _with_levels(values, dtype)
    if _meaning(dtype) and _meaning(values.dtype) and values.dtype.kind == "M":
        return values.dt.tz_convert(getattr(dtype, "pyarrow_dtype", dtype).tz)
    if pd.api.types.is_object_dtype(dtype) and values.dtype.kind not in "OU":
        return values
    with (
        suppress(TypeError, ValueError, OverflowError, NotImplementedError),
        np.errstate(all="ignore"),
    ):
        cast = values.astype(dtype)
        same_kind = pd.api.types.is_numeric_dtype(dtype) == pd.api.types.is_numeric_dtype(
            values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
        )
        if same_kind and cast.astype(values.dtype).equals(values):
            return cast.where(cast.notna(), np.nan) if cast.dtype == object else cast
    return values


def _with_levels(values: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    cast = values.astype(object).astype("category")
    unknown = cast.cat.categories.difference(dtype.categories, sort=False)
    if len(unknown) and _converts(_meaning(dtype), _meaning(values.dtype)):
        return values  # the rows have some of its levels, as after `astype("category")`
    if len(unknown) and dtype.ordered:
        raise InputError(
            f"The background's {values.name!r} has the level {listed(unknown)}, which has no place "
            "in the order of the rows' levels. Give the column the same type in both."
        )
    return cast.cat.set_categories(dtype.categories.append(unknown), ordered=dtype.ordered)
