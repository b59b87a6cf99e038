"""CSV files and workbooks: a grid of text, with a header somewhere near its top."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError, listed

HEAD_ROWS = 30  # the header is looked for among these
NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)

# Batches of about so many rows. An empty cell is "", and one past the end of its row is null.
Cells = Callable[[int], Iterator[pa.RecordBatch]]


class TextTable:
    """The table in a grid. `rows` and `notes` are known once it has been read through."""

    is_text = True

    def __init__(self, path: Path, cells: Cells) -> None:
        self.path = path
        self._cells = cells
        head = next(cells(HEAD_ROWS), None)
        top = [] if head is None else [list(row.values()) for row in head[:HEAD_ROWS].to_pylist()]
        self._above = _header_row(path, top)
        self._names = [(cell or "").strip() for cell in top[self._above]]
        _check_header(path, self._names, self._above)
        self.schema = pa.schema([(name, pa.string()) for name in self._names if name])
        self.index: list[str] = []
        self.dtypes: dict[str, Any] = {}
        self.rows = 0
        self.notes: list[str] = []

    def tables(self, columns: Sequence[str], size: int) -> Iterator[pa.Table]:
        places = [self._names.index(name) for name in columns]
        to_skip, rows, blank, last = self._above + 1, 0, 0, None
        for batch in self._cells(size):
            batch, to_skip = batch[to_skip:], max(0, to_skip - len(batch))
            filled = _without_blank_rows(batch)
            blank += len(batch) - len(filled)
            if len(filled):
                self._check_widths(filled, rows)
                rows, last = rows + len(filled), filled[-1:]
                yield pa.table(filled.select(places).rename_columns(list(columns)))
        if last is not None:
            _check_last_row(self.path, [column[0].as_py() for column in last.columns])
        self.rows = rows
        skipped = {"above the header": self._above, "with nothing in them": blank}
        self.notes = [
            f"Skipped {count:,} of the rows of {self.path.name}, {which}."
            for which, count in skipped.items()
            if count
        ]
        if not self._names[0]:
            self.notes.append(f"Left out the first column of {self.path.name}, which has no name.")

    def _check_widths(self, batch: pa.RecordBatch, before: int) -> None:
        for place, (name, column) in enumerate(zip(self._names, batch.columns, strict=True)):
            if name and column.null_count:
                wrong, fault = (
                    column.is_null(),
                    "has fewer cells than the header. Mend or delete it",
                )
            elif not name and place > 0:  # pandas writes its index first, with no name
                wrong = _is_filled(column)
                fault = (
                    f"has a value in column {place + 1}, which has no name. "
                    "Name the column, or put quotes around cells that hold the separator"
                )
            else:
                continue
            if wrong.true_count:
                row = before + wrong.index(True).as_py() + 1
                raise InputError(f"Row {row:,} of {self.path} {fault}.")


def _header_row(path: Path, top: list[list[str | None]]) -> int:
    """The first row that is more than half full. Titles and export details are emptier."""
    filled = [[bool(cell and cell.strip()) for cell in row] for row in top]
    widths = [any(row) + sum(row[1:]) for row in filled]  # an index column may have no name
    if not any(widths):
        raise InputError(f"{path} is empty. Give a file with a header and at least one row.")
    return next(place for place, width in enumerate(widths) if 2 * width > max(widths))


def _check_header(path: Path, names: list[str], rows_above: int) -> None:
    numbers = [float(name) for name in names if NUMBER.fullmatch(name)]
    in_order = all(a < b for a, b in pairwise(numbers))  # as years or column numbers are
    if numbers and (rows_above or not in_order):
        raise InputError(
            f"{path} starts with {listed(names, 4)}, which is no header. "
            "Put the columns' names in its first row, or pass --separator."
        )
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path} has more than one column named {listed(twice)}. Keep one.")


def _check_last_row(path: Path, cells: list[str | None]) -> None:
    first = next(cell for cell in cells if cell and cell.strip())
    if TOTAL.fullmatch(first):
        raise InputError(f"The last row of {path} is a {first!r} row, not a case. Delete it.")


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if _is_filled(batch.column(0)).false_count == 0:
        return batch
    return batch.filter(reduce(pc.or_, map(_is_filled, batch.columns)))


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
