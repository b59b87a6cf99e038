"""A model's inputs as the numbers that its trees compare."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import has_names, library_of, to_pandas

Coder = Callable[[pd.Series], Floats | Ints]
Levels = dict[Hashable, int]


class Encoder(Protocol):
    """A library's own way with casts, categories and missing values. Picklable."""

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        """These columns of `inputs`, as a new C-contiguous float64 matrix."""


def as_table(inputs: Any) -> Any:
    """A pandas frame, a sparse matrix or an array."""
    if isinstance(inputs, pd.DataFrame) or "scipy" in library_of(inputs):
        return inputs
    return to_pandas(inputs) if has_names(inputs) else np.asarray(inputs)


def category_columns(table: Any) -> list[int]:
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else ()
    return [place for place, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def numbers(
    table: Any, columns: Ints, dtype: type, coders: Mapping[int, Coder], absent: float = 0.0
) -> Floats:
    """Columns of a table in float64, after rounding to `dtype`.

    `coders` turn some columns into numbers. `absent` stands for what a sparse matrix leaves out.
    """
    with np.errstate(over="ignore"):  # the libraries also let float32 overflow to infinity
        if "scipy" in library_of(table):
            entries = table.tocsr()[:, columns].tocoo()
            matrix = np.full(entries.shape, absent)
            matrix[entries.row, entries.col] = entries.data.astype(dtype)
            return matrix
        if coders or (isinstance(table, pd.DataFrame) and not _is_plain(table)):
            rounded = _by_column(pd.DataFrame(table, copy=False), columns, dtype, coders)
        else:
            array = np.asarray(table)
            rounded = (array if len(columns) == array.shape[1] else array[:, columns]).astype(dtype)
    return np.ascontiguousarray(rounded, np.float64)


def codes_of(levels: Iterable[Hashable]) -> Levels:
    return {level: code for code, level in enumerate(levels)}


def level_codes(levels: Levels | None, values: pd.Series) -> Floats:
    """A category column's codes among `levels`, or else its own. NaN where there is none."""
    own = values.array.categories.tolist()
    codes = range(len(own)) if levels is None else [levels.get(level, np.nan) for level in own]
    return np.array([*codes, np.nan])[values.array.codes]


def _is_plain(frame: pd.DataFrame) -> bool:
    """Whether the frame is an array already, so that no column needs a look of its own."""
    dtypes = set(frame.dtypes)
    return len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "biuf"


def _by_column(
    frame: pd.DataFrame, columns: Ints, dtype: type, coders: Mapping[int, Coder]
) -> Floats:
    by_column: Floats = np.empty((len(columns), len(frame)), dtype)
    taken = frame.take(columns, axis=1) if len(columns) < frame.shape[1] else frame
    for row, column, (_, values) in zip(by_column, columns, taken.items(), strict=True):
        if column in coders:
            row[:] = coders[column](values)
        elif isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
            row[:] = values.to_numpy()
        else:
            row[:] = values.to_numpy(dtype=np.float64, na_value=np.nan)
    return by_column.T
