"""A table as a float64 matrix, with the schema that turns any mix of its rows back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats
from whybox.core.columns import Categories, Column, Numbers, column_for
from whybox.core.containers import Container, has_names, is_sparse, to_pandas
from whybox.core.errors import InputError, listed

MOST_DENSE_CELLS = 2**28  # of a sparse background: 2 GB
MOST_FRAME_CELLS = 2**24  # past this, the frame of sparse rows is sparse too


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns, in the order and the container in which the model takes them."""

    columns: tuple[Column, ...]
    container: Container

    @cached_property
    def labels(self) -> list[Hashable]:
        return [column.label for column in self.columns]

    @cached_property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels]

    @cached_property
    def is_category(self) -> Bools:
        """Which columns hold codes 0, 1, 2... without an order. Booleans count."""
        return np.array([column.is_category for column in self.columns])

    @property
    def named(self) -> bool:
        return self.container.library not in ("numpy", "scipy")

    def align(self, data: Any, role: str = "The data") -> pd.DataFrame:
        """The schema's columns of `data`: by name where both have names, else by position."""
        frame = to_pandas(data)
        if has_names(data) and (self.named or set(self.labels) <= set(frame.columns)):
            return _select(frame, self.labels, role)
        return _relabel(frame, self.labels, role)

    @staticmethod
    def own_label(name: Hashable, labels: Sequence[Hashable]) -> Hashable:
        """Which of a table's `labels` a model's `name` stands for."""
        return _spellings(labels).get(name, name)

    def check_keys(self, records: Sequence[Mapping[Any, Any]]) -> None:
        """The order of a record's keys means nothing, and one left out may be misspelt."""
        for keys in dict.fromkeys(map(tuple, records)):
            spelt = _spellings(keys)
            if absent := [label for label in self.labels if label not in spelt]:
                names = "" if self.named else " An array's columns are named by feature_names."
                raise InputError(
                    f"A record lacks the column {listed(absent)}; it has {listed(keys)}. Give "
                    f"every one, with None for a missing value.{names}"
                )

    def encode(self, data: Any, role: str = "The data") -> "Table":
        """`data` under a schema that extends this one, and so also decodes earlier matrices."""
        if is_sparse(data) and self.container.library == "scipy":
            rows = data.tocsr()
            first = self._encode(self.align(rows[:1], role))
            if not any(isinstance(column, Categories) for column in self.columns):
                return SparseTable(first.schema, rows)
        return self._encode(self.align(data, role))

    def decode(self, matrix: Floats) -> Any:
        """The rows of `matrix` in the caller's container, with its names and dtypes."""
        if self._floats is not None and not self.named:
            return self.container.wrap_array(matrix.astype(self._floats))
        if not self.named:
            columns = zip(self.columns, _transposed(matrix), strict=True)
            arrays = [np.asarray(column.decode(numbers)) for column, numbers in columns]
            return self.container.wrap_array(_transposed(np.array(arrays)))
        return self.container.wrap(self.frame(matrix))

    def frame(self, matrix: Floats) -> pd.DataFrame:
        """The rows of `matrix` in pandas. A copy, since models may write to their input."""
        if self._floats is not None:
            return pd.DataFrame(matrix.astype(self._floats), columns=self.labels, copy=False)
        arrays = {}
        for column, numbers in zip(self.columns, _transposed(matrix), strict=True):
            values = column.decode(numbers)
            untyped = isinstance(values, np.ndarray) and values.dtype == object
            # pandas would infer a dtype for bare objects.
            arrays[column.label] = pd.Series(values, dtype=object) if untyped else values
        return pd.DataFrame(arrays, copy=False)

    @cached_property
    def _floats(self) -> np.dtype | None:
        """The dtype of a table that is all plain floats of one kind: these need no decoding."""
        dtypes = {column.dtype if isinstance(column, Numbers) else None for column in self.columns}
        dtype = dtypes.pop()
        return dtype if not dtypes and isinstance(dtype, np.dtype) and dtype.kind == "f" else None

    def _encode(self, frame: pd.DataFrame) -> "Table":
        if self._floats is not None and set(frame.dtypes) == {self._floats}:
            return Table(self, np.ascontiguousarray(frame.to_numpy(), dtype=np.float64))
        by_column = np.empty(frame.shape[::-1])
        columns = list(self.columns)
        for place, (_, values) in enumerate(frame.items()):
            columns[place], by_column[place] = columns[place].encode(values)
        return Table(replace(self, columns=tuple(columns)), _transposed(by_column))


@dataclass(frozen=True, eq=False)
class Table:
    """Rows as numbers: categories are codes, missing values are NaN. Never write to `matrix`."""

    schema: Schema
    matrix: Floats  # (rows, columns), float64, C-contiguous

    @classmethod
    def of(
        cls,
        data: Any,
        names: Sequence[Hashable] | None = None,
        categorical: Sequence[Hashable] = (),
        role: str = "The data",
    ) -> "Table":
        """Read any supported table.

        `names` are the columns that the model takes, in its order. `categorical` names columns of
        numbers that have no order.
        """
        if is_sparse(data) and data.shape[0] > 1:
            return cls.of(data.tocsr()[:1], names, categorical, role).schema.encode(data, role)
        frame = to_pandas(data)
        if not has_names(data):
            frame = _relabel(frame, names or [f"x{j}" for j in range(frame.shape[1])], role)
        elif names is not None:
            frame = _select(frame, names, role)
        declared = set(positions(categorical, list(frame.columns), "categorical"))
        columns = tuple(
            Numbers(label, dtype)
            if isinstance(dtype, np.dtype) and dtype.kind == "f" and place not in declared
            else column_for(label, frame.iloc[:, place], place in declared)
            for place, (label, dtype) in enumerate(frame.dtypes.items())
        )
        return Schema(columns, Container.of(data))._encode(frame)

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Any) -> "Table":
        return Table(self.schema, self.matrix[rows])

    def copy(self) -> "Table":
        """One that shares no memory with the caller's array."""
        return Table(self.schema, self.matrix.copy())

    def native(self) -> Any:
        return self.schema.decode(self.matrix)

    def to_frame(self) -> pd.DataFrame:
        return self.schema.frame(self.matrix)

    def cell(self, row: int, place: int) -> Any:
        """One value as plain Python, or None if it is missing."""
        number, column = self[row : row + 1].matrix.item(0, place), self.schema.columns[place]
        if number != number:
            return None
        if isinstance(column, Categories):
            return column.levels[int(number)]
        if isinstance(column, Numbers) and column.wide is None:
            kind = column.storage.kind
            return bool(number) if kind == "b" else int(number) if kind in "iu" else number
        return column.decode(np.array([number]))[0]


@dataclass(frozen=True, eq=False)
class FramedTable(Table):
    """Rows that came as a frame of the schema's own types, and so need no decoding."""

    frame: pd.DataFrame

    def native(self) -> Any:
        return self.frame.copy()  # a model may write to its input


class SparseTable(Table):
    """Rows of a sparse matrix. They are made dense only where `matrix` is asked for."""

    def __init__(self, schema: Schema, rows: Any) -> None:
        vars(self).update(schema=schema, rows=rows)

    @cached_property
    def matrix(self) -> Floats:  # type: ignore[override]
        rows, width = self.native().shape
        if rows * width > MOST_DENSE_CELLS:
            raise InputError(
                f"This method needs the {rows:,} sparse rows as dense ones, which would take "
                f"{rows * width / 2**27:,.0f} GB. Give a background of at most "
                f"{MOST_DENSE_CELLS // width:,} rows."
            )
        return np.ascontiguousarray(self.native().toarray(), np.float64)

    def __len__(self) -> int:
        return self.native().shape[0]

    def __getitem__(self, rows: Any) -> "Table":
        return SparseTable(self.schema, self.native()[rows])

    def copy(self) -> "Table":
        return SparseTable(self.schema, self.native().copy())

    def native(self) -> Any:
        return vars(self)["rows"]

    def to_frame(self) -> pd.DataFrame:
        if len(self) * len(self.schema.columns) <= MOST_FRAME_CELLS:
            return pd.DataFrame(self.native().toarray(), columns=self.schema.labels, copy=False)
        columns = self.native().tocsc()
        arrays = (columns[:, j : j + 1].toarray()[:, 0] for j in range(columns.shape[1]))
        zero = columns.dtype.type(0).item()
        cells = (pd.arrays.SparseArray(array, fill_value=zero) for array in arrays)
        return pd.DataFrame(dict(zip(self.schema.labels, cells, strict=True)))


def positions(wanted: Sequence[Hashable], labels: Sequence[Hashable], option: str) -> list[int]:
    """Where the columns that an option names, or numbers from 0, stand among `labels`."""
    places: dict[Hashable, int] = {place: place for place in range(len(labels))}
    places |= {label: place for place, label in enumerate(labels)}
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if unknown := [name for name in wanted if name not in places]:
        raise InputError(f"{option} names {listed(unknown)}. Choose among {listed(labels)}.")
    return [places[name] for name in wanted]


def _transposed(matrix: np.ndarray) -> np.ndarray:
    """A contiguous transpose. In blocks that fit the cache, a tall one is several times faster."""
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    source, target = (matrix, result.T) if len(matrix) > len(result) else (matrix.T, result)
    step = max(64, 2**14 // max(source.shape[1], 1))
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]
    return result


def _spellings(labels: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    # LightGBM stores names with underscores for spaces, and the boosters store all names as text.
    stored: dict[Hashable, Hashable] = {str(label).replace(" ", "_"): label for label in labels}
    return stored | {str(label): label for label in labels} | {label: label for label in labels}


def _select(frame: pd.DataFrame, names: Sequence[Hashable], role: str) -> pd.DataFrame:
    if list(frame.columns) == list(names):
        return frame
    labels = _spellings(list(frame.columns))
    if absent := [name for name in names if name not in labels]:
        raise InputError(
            f"{role} lacks the column {listed(absent)}; it has {listed(frame.columns)}. "
            "Add or rename it."
        )
    return frame[[labels[name] for name in names]]


def _relabel(frame: pd.DataFrame, names: Sequence[Hashable], role: str) -> pd.DataFrame:
    if frame.shape[1] != len(names):
        raise InputError(
            f"{role} has {frame.shape[1]} columns where {len(names)} are expected. "
            f"Give {listed(names)}, in that order."
        )
    relabelled = frame.copy(deep=False)
    relabelled.columns = pd.Index(names)
    return relabelled
