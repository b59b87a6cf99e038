"""Results as Parquet, CSV, TSV or xlsx. A file appears whole, at the end, or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError
from whybox.core.files import GrowingParquet, atomic
from whybox.files.formats.parquet import PARQUET
from whybox.files.resume import holds_only_parts
from whybox.results.explanation import Explanation
from whybox.results.storage import PREFIX, saving, to_columns

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384  # Excel's own limits, less the header
FORMULA = r"^\s*[=+\-@]|^[\t\r]"
SIGNED_NUMBER = r"^[-+]\d+(\.\d+)?$"

Append = Callable[[pa.Table], None]


def check_outputs(
    out: Path | None,
    report: Path | None,
    inputs: Iterable[Path | str | None],
    folder_allowed: bool = False,
) -> None:
    """Refuse, before any work, what could not be written or would destroy an input."""
    known = (*PARQUET, *SEPARATORS, ".xlsx")
    if out and out.suffix.lower() not in known and not (folder_allowed and is_parquet(out)):
        raise InputError(
            f"The format of {out} is unknown. End it in .parquet, .csv, .tsv or .xlsx."
        )
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report} is not a page. End its name in .html.")
    existing = [Path(path) for path in inputs if path and Path(path).exists()]
    for path in filter(None, (out, report)):
        for given in existing:
            if _is_part_of(path, given):
                raise InputError(f"The output {path} would change the input {given}. Name another.")
        if not (folder := path.resolve().parent).is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"The folder {folder} is missing or read-only. Write elsewhere.")
        if path.is_dir() and not (folder_allowed and is_parquet(path) and holds_only_parts(path)):
            raise InputError(f"The output {path} is a folder. Name a file to write.")


def is_parquet(out: Path) -> bool:
    return out.suffix.lower() in (*PARQUET, "")


def check_size(out: Path, rows: int, columns: int) -> None:
    if out.suffix.lower() == ".xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise InputError(
            f"A sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, not {rows:,} and "
            f"{columns:,}. Write .parquet or .csv instead."
        )


@contextmanager
def explanations_to(
    path: Path, has_ids: bool
) -> Iterator[Callable[[Explanation, Mapping[str, Any]], None]]:
    """Give a function that appends an explanation, with any further columns."""
    if is_parquet(path):
        with saving(path) as write:
            yield write
    else:
        with tables_to(path) as append:
            yield lambda explanation, extra: append(_flat(explanation, extra, has_ids))


def write_table(frame: pd.DataFrame, path: Path) -> None:
    with tables_to(path) as append:
        append(pa.Table.from_pandas(frame, preserve_index=False))


def _is_part_of(output: Path, given: Path) -> bool:
    if given.is_dir():  # a Parquet file written there would be read as data next time
        return is_parquet(output) and output.resolve().is_relative_to(given.resolve())
    is_inside = given.resolve().is_relative_to(output.resolve())  # of a folder that is replaced
    return is_inside or (output.exists() and output.samefile(given))


def _flat(e: Explanation, extra: Mapping[str, Any], has_ids: bool) -> pa.Table:
    """The columns of the Parquet file, without the data, and with one number in each cell."""
    columns: dict[str, Any] = {
        name or f"{PREFIX}row{level or ''}": e.index.get_level_values(level)
        for level, name in enumerate(e.index.names if has_ids else ())
    }
    classes = [] if e.values.ndim == 2 or e.targets is None else [e.targets.tolist()]
    for name, values in to_columns(e).items():
        if name.startswith(f"{PREFIX}data:"):
            continue
        if not pa.types.is_large_list((array := pa.array(values)).type):
            columns[name] = array
            continue
        others = [e.feature_names] if name.startswith(f"{PREFIX}interactions:") else []
        by_label = array.flatten().to_numpy().reshape(len(e), -1).T
        for labels, numbers in zip(product(*others, *classes), by_label, strict=True):
            columns[":".join(map(str, (name, *labels)))] = np.ascontiguousarray(numbers)
    return pa.table({name: pa.array(values) for name, values in (columns | dict(extra)).items()})


@contextmanager
def tables_to(path: Path) -> Iterator[Append]:
    suffix = path.suffix.lower()
    with atomic(path) as draft:
        if suffix in SEPARATORS:
            writer = _text(draft, SEPARATORS[suffix])
        else:
            writer = _workbook(draft, path) if suffix == ".xlsx" else _parquet(draft)
        with writer as append:
            yield append


@contextmanager
def _parquet(draft: Path) -> Iterator[Append]:
    with closing(GrowingParquet(draft)) as file:
        yield file.append


@contextmanager
def _text(draft: Path, separator: str) -> Iterator[Append]:
    from pyarrow import csv

    def append(table: pa.Table) -> None:
        names = _defused(pa.array(table.column_names)).to_pylist()
        options = csv.WriteOptions(include_header=file.tell() == 0, delimiter=separator)
        csv.write_csv(pa.table(list(map(_defused, table.columns)), names), file, options)

    with draft.open("wb") as file:
        yield append


def _defused(values: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if values.type not in (pa.string(), pa.large_string()):
        return values
    risky = pc.and_not(
        pc.match_substring_regex(values, FORMULA), pc.match_substring_regex(values, SIGNED_NUMBER)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(values, 0, 0, "'"), values)


@contextmanager
def _workbook(draft: Path, path: Path) -> Iterator[Append]:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("whybox")
    sheet.freeze_panes = "A2"
    rows, started = 0, False

    def cell(value: Any) -> Any:
        too_long = isinstance(value, int) and abs(value) >= 10**15  # Excel keeps 15 digits
        if not (isinstance(value, str) or too_long or getattr(value, "tzinfo", None)):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"  # never a formula
        return text

    def append(table: pa.Table) -> None:
        nonlocal rows, started
        check_size(path, rows + len(table), table.num_columns)
        if not started:
            sheet.append(list(map(cell, table.column_names)))
        rows, started = rows + len(table), True
        for batch in table.to_batches(1024):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                sheet.append(list(map(cell, row)))

    with ExitStack() as on_failure:
        on_failure.callback(sheet.close)  # or it complains when it is collected
        yield append
        on_failure.pop_all()
    book.save(draft)
