"""CSV files and workbooks: a grid of text, with a header somewhere near its top."""

import glob
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whybox.cli.inputs import Notation
from whybox.core.errors import InputError, listed

HEAD_ROWS = 30  # the header is looked for among these
MOST_WORKBOOK_CELLS = 20_000_000  # a sheet is held whole
NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
DUCKDB: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "threads": 1,
}

# Batches of about so many rows. An empty cell is "", and one past the end of its row is null.
Cells = Callable[[int], Iterator[pa.RecordBatch]]


class Grid:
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
        for place, (name, column) in enumerate(zip(self._names, batch.targets, strict=True)):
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


def open_csv(path: Path, notation: Notation) -> Grid:
    return Grid(path, partial(_csv_cells, path, notation))


def open_workbook(path: Path, notation: Notation) -> Grid:
    sheet = _sheet_cells(path, notation)
    return Grid(path, lambda size: iter(sheet.to_batches(size)))


def _csv_cells(path: Path, notation: Notation, size: int) -> Iterator[pa.RecordBatch]:
    import duckdb

    separator = notation.separator or ("\t" if path.suffix.lower() == ".tsv" else None)
    given = {"encoding": notation.encoding, "delim": separator}
    stated = "".join(f"{name} = {_quoted(value)}, " for name, value in given.items() if value)
    # Only the separator is left to DuckDB: its guesses at comments and quotes lose rows. No cell
    # equals `nullstr`, so that a null always means a short row.
    query = f"""
        FROM read_csv(
            {_quoted(glob.escape(str(path.resolve())))}, {stated}
            all_varchar = true, header = false, comment = '', quote = '"', escape = '"',
            null_padding = true, nullstr = '\x01', parallel = false, hive_partitioning = false
        )"""
    try:
        with duckdb.connect(config=DUCKDB) as connection:
            connection.execute("SET enable_progress_bar = false")
            relation = connection.sql(query)
            # Without a limit, DuckDB keeps all that it has read.
            connection.execute(f"SET memory_limit = '{192 + len(relation.columns) // 4}MB'")
            yield from relation.to_arrow_reader(size)
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read as CSV: {_csv_fault(str(error))}.") from error


def _quoted(text: str) -> str:
    """As an SQL literal."""
    return "'" + text.replace("'", "''") + "'"


def _csv_fault(message: str) -> str:
    if "encod" in message.partition("Possible fixes")[0].partition("Encoding: ")[0]:
        return (
            "its encoding is another. Save it as UTF-8, or pass --encoding latin-1 or "
            "--encoding utf-16"
        )
    if line := re.search(r"Error on Line: (\d+)", message):
        return f"line {int(line[1]):,} has too many cells or an open quote. Mend that line"
    return (
        "it has an open quote or two kinds of line end, or is not text. "
        "Save it again as CSV, or pass --separator"
    )


def _sheet_cells(path: Path, notation: Notation) -> pa.Table:
    rows = _sheet_rows(path, notation.sheet)
    width = max(map(len, rows), default=0)

    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", notation.decimal or ".")
        return "" if value is None else str(value)

    return pa.table(
        {
            str(place): [text(row[place]) if place < len(row) else "" for row in rows]
            for place in range(width)
        }
    )


def _sheet_rows(path: Path, name: str | None) -> list[tuple[object, ...]]:
    import openpyxl

    rows, cells = [], 0
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet = _choose_sheet(path, book.worksheets, name)
            for row in sheet.iter_rows(values_only=True):
                rows.append(row)
                if (cells := cells + len(row)) > MOST_WORKBOOK_CELLS:
                    raise InputError(
                        f"{path} has over {MOST_WORKBOOK_CELLS:,} cells. Save it as CSV or Parquet."
                    )
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        raise InputError(
            f"{path} is damaged or is not a workbook. Save it again as .xlsx, with no password."
        ) from error
    return rows


def _choose_sheet(path: Path, sheets: list[Any], name: str | None) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    chosen = [
        sheet
        for sheet in sheets
        if sheet.title == name
        or (name is None and sheet.sheet_state == "visible" and _has_table(sheet))
    ]
    if len(chosen) == 1 or (name is None and len(sheets) == 1):
        return (chosen or sheets)[0]
    titles = listed(sheet.title for sheet in sheets)
    raise InputError(f"{path} has the sheets {titles}. Choose one with --sheet.")


def _has_table(sheet: Any) -> bool:
    """A sheet of notes has one cell a row."""
    top = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    return any(sum(cell is not None for cell in row) > 1 for row in top)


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
    return batch.filter(reduce(pc.or_, map(_is_filled, batch.targets)))


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
