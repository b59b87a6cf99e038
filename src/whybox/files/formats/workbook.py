"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from whybox.core.errors import InputError, listed
from whybox.files.formats.grid import HEAD_ROWS, TextTable, as_batch, header_row
from whybox.files.notation import Notation

MOST_WORKBOOK_CELLS = 20_000_000  # a sheet is held whole
# Characters for private use. A number's point must not pass for a sign of how text is written.
POINT, UNCOMPUTED = "\U000f0000", "\U000f0001"


class Workbook(TextTable):
    def __init__(self, path: Path, notation: Notation, names: Sequence[str]) -> None:
        sheet = _sheet(path, notation.sheet, names)
        super().__init__(path, notation, lambda: iter([sheet]), names)

    def tables(self, columns: Sequence[str], size: int, start: int = 0) -> Iterator[pa.Table]:
        mark = self.notation.decimal or "."
        for table in super().tables(columns, size, start):
            for column in table.columns:
                if len(formulas := column.filter(pc.starts_with(column, UNCOMPUTED))):
                    raise InputError(
                        f"Cell {formulas[0].as_py()[1:]} of {self.path} is a formula with no "
                        "stored value. Open the workbook in a spreadsheet program, and save it."
                    )
            yield pa.table([pc.replace_substring(c, POINT, mark) for c in table.columns], columns)


class _Parser(WorkSheetParser):
    """openpyxl's public readers hide formulas and merges, or else make every empty cell."""

    def __init__(self, sheet: Any) -> None:
        book = sheet.parent
        formats = (book._date_formats, book._timedelta_formats)
        super().__init__(sheet._get_source(), sheet._shared_strings, True, book.epoch, *formats)
        # A program that cannot compute formulas may store 0 for them, and ask for this.
        part = next(name for name in book._archive.namelist() if name.endswith("book.xml"))
        settings = book._archive.read(part)
        self.is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))

    def parse_cell(self, element: Any) -> tuple[int, str]:
        cell = super().parse_cell(element)
        value = cell["value"]
        if element.find(FORMULA_TAG) is not None:
            is_empty_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
            if (value is None and not is_empty_text) or (self.is_stale and value == 0):
                value = f"{UNCOMPUTED}{get_column_letter(cell['column'])}{cell['row']}"
        if isinstance(value, float):
            value = repr(value).removesuffix(".0").replace(".", POINT)
        return cell["column"], "" if value is None else str(value)

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that holds something, by its position, as far as its last value."""
        for number, cells in self.parse():
            if filled := {column: text for column, text in cells if text}:
                yield number - 1, [filled.get(j + 1, "") for j in range(max(filled))]


def _sheet(path: Path, title: str | None, names: Sequence[str]) -> pa.RecordBatch:
    rows: dict[int, list[str]] = {}
    width = 0
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            parser = _Parser(_choose_sheet(path, book.worksheets, title))
            for place, row in parser.filled_rows():
                rows[place], width = row, max(width, len(row))
                if (place + 1) * width > MOST_WORKBOOK_CELLS:
                    raise InputError(
                        f"{path} has over {MOST_WORKBOOK_CELLS:,} cells, up to row {place + 1:,} "
                        f"and column {width:,}. Delete stray ones, or save it as CSV or Parquet."
                    )
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        raise InputError(
            f"{path} is damaged or is not a workbook. Save it again as .xlsx, with no password."
        ) from error
    grid = [rows.get(place, []) for place in range(max(rows, default=-1) + 1)]
    grid = [row + [""] * (width - len(row)) for row in grid]
    merges = [each.bounds for each in parser.merged_cells.mergeCell] if parser.merged_cells else []
    for left, top, _, bottom in merges:
        _fill(grid, left, top, left, bottom)
    header = header_row(path, [_with_points(row) for row in grid[: 2 * HEAD_ROWS]], names)
    grid[header] = _with_points(grid[header])
    for left, top, right, bottom in merges:
        if top > header + 1:  # a title across the table must not look like a header
            _fill(grid, left, top, right, bottom)
    return as_batch([[""] * width] * header + grid[header:], "")


def _with_points(row: list[str]) -> list[str]:
    return [cell.replace(POINT, ".") for cell in row]


def _fill(grid: list[list[str]], left: int, top: int, right: int, bottom: int) -> None:
    """Merged cells all show the first one's value."""
    for row in grid[top - 1 : bottom]:
        row[left - 1 : right] = grid[top - 1][left - 1 : left] * len(row[left - 1 : right])


def _choose_sheet(path: Path, sheets: list[Any], title: str | None) -> Any:
    if title is None and len(sheets) == 1:
        return sheets[0]
    chosen = [
        sheet
        for sheet in sheets
        if sheet.title == title
        or (title is None and sheet.sheet_state == "visible" and _has_table(sheet))
    ]
    if len(chosen) == 1:
        return chosen[0]
    titles = listed(sheet.title for sheet in sheets)
    raise InputError(f"{path} has the sheets {titles}. Choose one with --sheet.")


def _has_table(sheet: Any) -> bool:
    """A sheet of notes has one cell a row."""
    top = zip(range(HEAD_ROWS), _Parser(sheet).filled_rows(), strict=False)
    return any(sum(map(bool, row)) > 1 for _, (_, row) in top)
