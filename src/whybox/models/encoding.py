"""A model's inputs as the numbers that its trees compare."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.columns import Categories, Column, Numbers, Ordered
from whybox.core.containers import has_names, is_sparse, to_pandas
from whybox.core.table import Schema

Coder = Callable[[Any], Floats | Ints]  # of a column's values
LevelCodes = dict[Hashable, int]


class Encoder(Protocol):
    """A library's own way with casts, categories and missing values. Picklable."""

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        """These columns of `inputs`, as a new C-contiguous float64 matrix."""


class CellEncoder:
    """An encoder in two stages: each cell becomes a number, and the numbers become features."""

    absent: ClassVar[float] = 0.0  # what a sparse matrix leaves out

    def encode(self, inputs: Any, columns: Ints) -> Floats:
        table = as_table(inputs)
        way = self.precision(table), self.coders(table), self.absent
        return self.finish(numbers(table, self.needs(columns), *way), columns)

    def needs(self, columns: Ints) -> Ints:
        """The inputs from which these features are made."""
        return columns

    def precision(self, table: Any) -> type:
        return np.float32

    def coders(self, table: Any) -> Mapping[int, Coder]:
        """For the inputs that are not taken as the numbers that they are."""
        return {}

    def finish(self, matrix: Floats, columns: Ints) -> Floats:
        """The features, from the numbers of the inputs that they need. It may overwrite those."""
        return matrix


@dataclass(frozen=True, eq=False)
class Recoder:
    """Encodes the matrix of a `Table` as its rows would be, without making them."""

    encoder: CellEncoder
    columns: Ints
    needed: Ints
    precision: type
    # Which needed columns hold codes, and the numbers of their levels, each run ending in NaN.
    coded: Ints
    first_level: Ints
    counts: Ints
    levels: Floats
    wholes: list[tuple[int, Column, Coder]]  # integers that the model takes as levels

    @classmethod
    def of(cls, encoder: Encoder, columns: Ints, schema: Schema) -> "Recoder | None":
        if not isinstance(encoder, CellEncoder) or schema.container.library == "scipy":
            return None
        needed = encoder.needs(columns)
        taken = [schema.columns[j] for j in needed]
        if any(isinstance(c, Ordered) or (isinstance(c, Numbers) and c.wide) for c in taken):
            return None
        example = as_table(schema.decode(np.zeros((1, len(schema.columns)))))
        precision, coders = encoder.precision(example), encoder.coders(example)
        runs, wholes = {}, []
        for place, (j, column) in enumerate(zip(needed.tolist(), taken, strict=True)):
            if isinstance(column, Categories):
                levels = pd.Series(column.decode(np.arange(len(column.levels), dtype=float)))
                runs[place] = np.append(_column(levels, precision, coders.get(j)), np.nan)
            elif j in coders:
                wholes.append((place, column, coders[j]))
        sizes = np.array([len(run) for run in runs.values()], np.intp)
        codes = np.array(list(runs), np.intp), sizes.cumsum() - sizes, sizes - 1
        flat = np.concatenate([[], *runs.values()])
        return cls(encoder, columns, needed, precision, *codes, flat, wholes)

    def __call__(self, matrix: Floats) -> Floats:
        found = given = matrix.take(self.needed, axis=1)
        if self.precision is not np.float64:
            with np.errstate(over="ignore"):
                found = given.astype(self.precision).astype(np.float64)
        if len(self.coded):
            codes = np.fmin(given.take(self.coded, axis=1), self.counts).astype(np.intp)
            found[:, self.coded] = self.levels.take(codes + self.first_level)
        for place, column, coder in self.wholes:
            found[:, place] = coder(column.decode(given[:, place]))
        return self.encoder.finish(found, self.columns)


def as_table(inputs: Any) -> Any:
    """A pandas frame, a sparse matrix or an array."""
    if isinstance(inputs, pd.DataFrame) or is_sparse(inputs):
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
        if is_sparse(table):
            entries = table.tocsr()[:, columns].tocoo()
            if not coders:
                matrix = np.full(entries.shape, absent)
                matrix[entries.row, entries.col] = entries.data.astype(dtype)
                return matrix
            coders = {place: coders[j] for place, j in enumerate(columns) if j in coders}
            table, columns = entries.toarray(), np.arange(len(columns))
        if coders or (isinstance(table, pd.DataFrame) and not _is_plain(table)):
            rounded = _by_column(pd.DataFrame(table, copy=False), columns, dtype, coders)
        else:
            array = np.asarray(table)
            rounded = (array if len(columns) == array.shape[1] else array[:, columns]).astype(dtype)
    return np.ascontiguousarray(rounded, np.float64)


def codes_of(levels: Iterable[Hashable]) -> LevelCodes:
    return {level: code for code, level in enumerate(levels)}


def level_codes(levels: LevelCodes | None, values: pd.Series) -> Floats:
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
    by_column = np.empty((len(columns), len(frame)))
    taken = frame.take(columns, axis=1) if len(columns) < frame.shape[1] else frame
    for row, column, (_, values) in zip(by_column, columns, taken.items(), strict=True):
        row[:] = _column(values, dtype, coders.get(column))
    return by_column.T


def _column(values: pd.Series, dtype: type, coder: Coder | None) -> Floats | Ints:
    if coder is not None:
        return coder(values)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return values.to_numpy().astype(dtype, copy=False)
    return values.to_numpy(dtype=np.float64, na_value=np.nan).astype(dtype, copy=False)
