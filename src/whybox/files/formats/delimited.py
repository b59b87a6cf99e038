"""CSV and its kin: lines of cells with a separator between them."""

import glob
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from whybox.core.errors import InputError
from whybox.files.formats.grid import TextTable
from whybox.files.notation import Notation

TEXT = (".csv", ".tsv", ".txt")
DUCKDB: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "threads": 1,
}


def open_csv(path: Path, notation: Notation) -> TextTable:
    return TextTable(path, partial(_csv_cells, path, notation))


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
