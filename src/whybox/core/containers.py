"""The caller's kind of table, to pandas and back. Everything in between works on pandas."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.core.arrays import Ints
from whybox.core.errors import InputError, listed


def library_of(thing: object) -> set[str]:
    """The packages that define an object's class and its bases, found without importing them."""
    return {cls.__module__.partition(".")[0] for cls in type(thing).__mro__}


def kinds_of(thing: object) -> set[str]:
    """The names of an object's class and its bases."""
    return {cls.__name__ for cls in type(thing).__mro__}


def has_names(data: object) -> bool:
    return isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch) or (
        "polars" in library_of(data) and "DataFrame" in kinds_of(data)
    )


def is_sparse(data: object) -> bool:
    return type(data).__module__.startswith("scipy.sparse")


def first_row(data: Any) -> Any:
    """pandas 2 takes a plain slice of a frame for labels, if its index holds floats."""
    return data.iloc[:1] if isinstance(data, pd.DataFrame) else data[:1]


def in_chunks(parts: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """The rows of Arrow tables or batches, `size` to a list, however they were cut."""
    held, count = [], 0
    for part in parts:
        while len(part):
            held.append(part[: size - count])
            part, count = part[len(held[-1]) :], count + len(held[-1])
            if count == size:
                yield held
                held, count = [], 0
    if held:
        yield held


def take(data: Any, places: Ints) -> Any:
    """Some rows of a table, by position, in its own form."""
    if isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch):
        return data.take(places)
    return (data.tocsr() if is_sparse(data) else data)[places]


def in_row_order(by_row: Any, rows: Any, name: str) -> Any:
    """A pandas Series or frame in the order of `rows`, where it has their labels in another."""
    if not isinstance(by_row, pd.Series | pd.DataFrame) or not isinstance(rows, pd.DataFrame):
        return by_row
    theirs, ours = by_row.index, rows.index
    if len(theirs) != len(ours) or theirs.equals(ours) or not theirs.is_unique:
        return by_row
    places = theirs.get_indexer(ours)
    if places.min() < 0 or not ours.is_unique:
        return by_row
    if any(index.equals(pd.RangeIndex(len(ours))) for index in (theirs, ours)):
        raise InputError(
            f"{name} has the labels of the rows in another order, and one side's may be mere "
            f"row numbers. Pass {name}.loc[X.index] to match by label, or {name}.to_numpy()."
        )
    return by_row.iloc[places]


def to_pandas(data: Any) -> pd.DataFrame:
    """Any supported table as a DataFrame, copying as little as possible."""
    if has_names(data):
        frame = data if isinstance(data, pd.DataFrame) else _from_arrow(data)
    else:
        array = data.toarray() if is_sparse(data) else _as_table(data)
        frame = pd.DataFrame(array, dtype=object if array.dtype.kind in "OU" else None, copy=False)
    if 0 in frame.shape:
        rows, columns = frame.shape
        raise InputError(f"The data is empty ({rows} rows, {columns} columns). Give at least one.")
    if frame.columns.has_duplicates:
        twice = listed(frame.columns[frame.columns.duplicated()].unique())
        raise InputError(f"The data has more than one column named {twice}. Keep one of each.")
    return frame


@dataclass(frozen=True)
class Container:
    """How to hand rows to the model as the caller would."""

    library: str
    types: dict[str, Any] = field(default_factory=dict)  # Polars' own, where Arrow has no match
    with_nan: tuple[str, ...] = ()  # columns whose missing values are NaN, not null

    @classmethod
    def of(cls, data: Any) -> "Container":
        library = cls.library_name(data)
        if library not in ("polars", "pyarrow"):
            return cls(library)
        table = _arrow_table(data)
        with_nan = tuple(
            name
            for name, column in zip(table.column_names, table.columns, strict=True)
            if pa.types.is_floating(column.type)
            and column.is_null(nan_is_null=True).to_numpy().sum() > column.null_count
        )
        schema = data.schema.items() if library == "polars" else ()
        return cls(
            library, {name: kind for name, kind in schema if not kind.is_numeric()}, with_nan
        )

    @staticmethod
    def library_name(data: Any) -> str:
        return next(iter(library_of(data) & {"pandas", "polars", "pyarrow", "scipy"}), "numpy")

    def merged(self, other: "Container") -> "Container":
        """This one, with NaN for a gap also in the columns where only `other` has one."""
        if other.library != self.library:
            return self
        return replace(self, with_nan=tuple(dict.fromkeys(self.with_nan + other.with_nan)))

    def wrap(self, frame: pd.DataFrame) -> Any:
        if self.library == "pandas":
            return frame
        if self.library in ("numpy", "scipy"):
            return self.wrap_array(np.ascontiguousarray(frame.to_numpy()))
        arrays = {name: pa.array(frame[name]) for name in frame.columns}
        for name in arrays.keys() & self.with_nan:
            arrays[name] = arrays[name].fill_null(np.nan)
        if self.library == "pyarrow":
            return pa.table(arrays)
        import polars as pl

        types = {name: kind for name, kind in self.types.items() if name in arrays}
        return pl.DataFrame(pa.table(arrays)).cast(types)  # type: ignore[arg-type]

    def wrap_array(self, array: np.ndarray) -> Any:
        if self.library == "numpy":
            return array
        from scipy import sparse

        return sparse.csr_matrix(array)


def as_array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows differ in length. Give each one every column.") from None
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)  # NumPy would turn a list's numbers into text
    return array


def _as_table(data: Any) -> np.ndarray:
    if (array := as_array(data)).ndim != 2:
        raise InputError(
            f"Expected a table of rows and columns, got {type(data).__name__} of shape "
            f"{array.shape}. For one row, pass X[[i]] or X.iloc[[i]]."
        )
    return array


def _arrow_table(data: Any) -> pa.Table:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    return data.to_arrow()


def _from_arrow(data: Any) -> pd.DataFrame:
    def dtype(kind: pa.DataType) -> Any:
        # Arrow dtypes keep integers with nulls whole; floats and categories suit pandas.
        plain = pa.types.is_floating(kind) or pa.types.is_dictionary(kind)
        return None if plain else pd.ArrowDtype(kind)

    return with_signed_codes(_arrow_table(data)).to_pandas(types_mapper=dtype)


def with_signed_codes(table: pa.Table) -> pa.Table:
    """pandas cannot read the unsigned codes of Polars' and DuckDB's categories."""
    for place, kind in enumerate(table.schema.types):
        if pa.types.is_dictionary(kind):
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            table = table.set_column(place, table.column_names[place], table[place].cast(signed))
    return table
