"""Excel workbooks."""

import warnings
from pathlib import Path
from typing import Any

import pyarrow as pa

from whybox.core.errors import InputError, listed
from whybox.files.formats.grid import HEAD_ROWS, TextTable
from whybox.files.notation import Notation

MOST_WORKBOOK_CELLS = 20_000_000  # a sheet is held whole


def open_workbook(path: Path, notation: Notation) -> TextTable:
    sheet = _sheet_cells(path, notation)
    return TextTable(path, lambda size: iter(sheet.to_batches(size)))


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
