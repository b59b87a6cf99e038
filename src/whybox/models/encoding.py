"""A model's inputs as the numbers that its trees compare."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.columns import Categories
from whybox.core.containers import has_names, is_sparse, to_pandas
from whybox.core.table import Schema, Table

Coder = Callable[[Any], Floats | Ints]  # of a column's values
LevelCodes = dict[Hashable, int]
MOST_KNOWN = 2**20  # levels to remember: a service may meet new ones for ever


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


class Recoder:
    """Encodes the matrix of a `Table` as its rows would be, without making them.

    It serves all schemas with the same types. Each request may bring one with other levels.
    """

    def __init__(self, encoder: CellEncoder, columns: Ints, schema: Schema) -> None:
        self.encoder, self.columns, self.needed = encoder, columns, encoder.needs(columns)
        example = as_table(schema.decode(np.zeros((1, len(schema.columns)))))
        self.precision, self.coders = encoder.precision(example), encoder.coders(example)
        is_coded = np.array([isinstance(schema.columns[j], Categories) for j in self.needed])
        self.coded = np.flatnonzero(is_coded)
        # Integers that the model takes as levels.
        self.wholes = np.flatnonzero(~is_coded & np.isin(self.needed, list(self.coders))).tolist()
        self.known: dict[tuple[int, Hashable], float] = {}
        self.last: tuple[Any, ...] = (None,)

    def __call__(self, table: Table) -> Floats:
        own, found = table.schema.columns, table.matrix.take(self.needed, axis=1)
        if self.precision is not np.float64:
            with np.errstate(over="ignore"):
                found = found.astype(self.precision).astype(np.float64)
        if len(self.coded):
            places = self.needed[self.coded]
            if (last := self.last)[0] != own:
                runs = [self._levels(j, own[j]) for j in places.tolist()]
                sizes = np.array([*map(len, runs)])
                last = self.last = own, sizes.cumsum() - sizes, sizes - 1, np.concatenate(runs)
            _, firsts, counts, levels = last
            codes = np.fmin(table.matrix.take(places, axis=1), counts).astype(np.intp)
            found[:, self.coded] = levels.take(codes + firsts)
        for place in self.wholes:
            j = self.needed[place]
            found[:, place] = self.coders[j](own[j].decode(table.matrix[:, j]))
        return self.encoder.finish(found, self.columns)

    def _levels(self, j: int, column: Any) -> list[float]:
        """The number of each level, then of a gap."""
        found = [self.known.get((j, level)) for level in column.levels]
        if None in found:
            levels = pd.Series(column.decode(np.arange(len(found), dtype=float)))
            found = _column(levels, self.precision, self.coders.get(j)).tolist()
            # The code of a pandas category may depend on its place among the levels.
            if not isinstance(column.dtype, pd.CategoricalDtype) and len(self.known) < MOST_KNOWN:
                self.known.update(zip(zip(repeat(j), column.levels), found, strict=True))
        return [*found, np.nan]  # type: ignore[list-item]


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
