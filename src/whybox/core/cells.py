"""A few rows as a `Table` without pandas, whose fixed costs are most of a request's time.

Only cells that the schema holds exactly, and new text, are taken. For anything else the answer is
None, and the caller goes the general way, which checks conversions and words the errors.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.columns import WIDE, Categories, Numbers
from whybox.core.table import FramedTable, Schema, Table

MOST_ROWS = 256
PLAIN = (float, int, np.floating, np.integer, np.bool_)


class CellReader:
    """Reads rows under one schema.

    Args:
        by_name: The model cannot read any further key that a record may have.
        mixes_rows: The model will see the rows under the schema's types, not only as they came.
    """

    def __init__(self, schema: Schema, by_name: bool, mixes_rows: bool) -> None:
        self.schema, self._by_name = schema, by_name
        self._swappable = None if mixes_rows else {np.dtype(np.float64), np.dtype(np.int64)}
        columns = schema.columns
        self._dtypes = [column.dtype for column in columns]
        self._codes = [c.codes if isinstance(c, Categories) else None for c in columns]
        self._all_numbers = all(isinstance(column, Numbers) for column in columns)
        self._takes_cells = all(isinstance(column, Numbers | Categories) for column in columns)
        self._texts = {
            place
            for place, codes in enumerate(self._codes)
            if codes and self._dtypes[place] != "category" and all(type(v) is str for v in codes)
        }
        # The columns that cannot hold every float64, by their type.
        self._narrow: dict[Any, list[int]] = {}
        for place, column in enumerate(columns):
            if isinstance(column, Numbers) and column.dtype != np.float64:
                self._narrow.setdefault(column.storage, []).append(place)
        self._widened: dict[tuple[int, ...], Schema] = {(): schema}

    def read(self, rows: Any) -> Table | None:
        if isinstance(rows, dict):
            return self._records([rows])
        if isinstance(rows, np.ndarray):
            return self._array(rows)
        if isinstance(rows, list) and 0 < len(rows) <= MOST_ROWS:
            return self._records(rows) if isinstance(rows[0], Mapping) else None
        if isinstance(rows, pd.DataFrame) and 0 < len(rows) <= MOST_ROWS and self._is_alike(rows):
            return self._frame(rows)
        return None

    def _frame(self, frame: pd.DataFrame) -> Table | None:
        if self._all_numbers and (array := frame.to_numpy()).dtype.kind in "fiub":
            table = self._table(np.array(array, np.float64, order="C"))
        else:
            table = self._cells(frame.to_numpy(object).tolist(), none_is_missing=False)
        return table and FramedTable(table.schema, table.matrix, frame)

    def _is_alike(self, frame: pd.DataFrame) -> bool:
        schema = self.schema
        if schema.container.library != "pandas" or frame.columns.tolist() != schema.labels:
            return False
        return all(map(self._same_type, frame.dtypes.tolist(), self._dtypes))

    def _same_type(self, theirs: Any, ours: Any) -> bool:
        if theirs is ours:
            return True
        if isinstance(theirs, np.dtype) != isinstance(ours, np.dtype):
            return False  # NumPy is slow to compare its types with pandas'
        if isinstance(ours, pd.CategoricalDtype) and isinstance(theirs, pd.CategoricalDtype):
            # pandas calls two lists of levels equal in any order.
            return theirs.ordered == ours.ordered and theirs.categories.equals(ours.categories)
        return theirs == ours or {theirs, ours} == self._swappable

    def _array(self, array: np.ndarray) -> Table | None:
        width, library = len(self._dtypes), self.schema.container.library
        fits = array.ndim in (1, 2) and array.shape[-1] == width and array.size > 0
        if not (fits and self._all_numbers and array.dtype.kind in "fiu" and library != "scipy"):
            return None
        if array.size > MOST_ROWS * width:
            return None
        return self._table(np.array(array, np.float64, order="C", ndmin=2))

    def _records(self, records: list[Any]) -> Table | None:
        labels = self.schema.labels
        if not self._by_name and any(len(record) != len(labels) for record in records):
            return None
        try:
            cells = [[record[label] for label in labels] for record in records]
        except (LookupError, TypeError):
            return None
        return self._cells(cells, none_is_missing=True)

    def _cells(self, rows: list[list[Any]], none_is_missing: bool) -> Table | None:
        if not self._takes_cells:
            return None
        new: dict[int, dict[str, int]] = {}
        for row in rows:
            for place, codes in enumerate(self._codes):
                cell = row[place]
                if cell is None and none_is_missing:
                    cell = row[place] = np.nan
                if codes is None:
                    if not isinstance(cell, PLAIN):
                        return None
                elif isinstance(cell, (str, *PLAIN)) and cell in codes:
                    row[place] = codes[cell]
                elif isinstance(cell, str) and place in self._texts:
                    added = new.setdefault(place, {})
                    row[place] = added.setdefault(cell, len(codes) + len(added))
                elif not (isinstance(cell, float) and cell != cell and self._may_lack(place)):
                    return None
        try:
            table = self._table(np.array(rows, np.float64))
        except OverflowError:
            return None
        if table is None or not new:
            return table
        columns: list[Any] = list(table.schema.columns)
        for place, added in new.items():
            columns[place] = replace(columns[place], levels=(*columns[place].levels, *added))
        return Table(replace(table.schema, columns=tuple(columns)), table.matrix)

    def _may_lack(self, place: int) -> bool:
        return isinstance(self._dtypes[place], pd.CategoricalDtype | pd.StringDtype)

    def _table(self, matrix: Floats) -> Table | None:
        """Under the schema, with those columns widened that would round a cell."""
        if (np.abs(matrix) >= WIDE).any():
            return None
        misfits: list[int] = []
        for storage, places in self._narrow.items():
            cells = matrix.take(places, axis=1)
            with np.errstate(invalid="ignore"):
                changed = cells.astype(storage) != cells
            if storage.kind in "fO":
                changed &= cells == cells
            if changed.any():
                misfits += np.compress(changed.any(axis=0), places).tolist()
        if not all(isinstance(self._dtypes[place], np.dtype) for place in misfits):
            return None  # a nullable type may hold the gap that NumPy's cannot
        return Table(self._widen(tuple(misfits)), matrix)

    def _widen(self, places: tuple[int, ...]) -> Schema:
        if (schema := self._widened.get(places)) is None:
            columns = list(self.schema.columns)
            for place in places:
                columns[place] = Numbers(columns[place].label, np.dtype(np.float64))
            schema = replace(self.schema, columns=tuple(columns))
            if len(self._widened) < MOST_ROWS:
                self._widened[places] = schema
        return schema
