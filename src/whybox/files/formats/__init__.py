"""Files of rows, read a part at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from whybox.core.errors import InputError
from whybox.files.formats.delimited import TEXT, open_csv
from whybox.files.formats.parquet import PARQUET, Parquet
from whybox.files.notation import Notation


class Source(Protocol):
    path: Path
    notation: Notation
    schema: pa.Schema
    is_text: bool  # whether the cells are text, whatever they mean
    index: list[str]  # the columns that hold a pandas index
    rows: int
    notes: list[str]
    files: list[Path]
    complete: set[str]  # columns that are known to miss no value

    @property
    def dtypes(self) -> Mapping[str, Any]:
        """The pandas dtypes that the file records."""

    def tables(self, columns: Sequence[str], size: int, start: int = 0) -> Iterator[pa.Table]:
        """The rows from `start` on, in order, in tables of at most `size`."""


def open_source(path: Path, notation: Notation, names: Sequence[str] = ()) -> Source:
    """`names` are columns that the file should have. They tell its header from notes above it."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    name = path.name.lower()
    if path.is_dir() or name.endswith(PARQUET):
        return Parquet(path, notation)
    if path.is_file() and name.endswith(".xlsx"):
        from whybox.files.formats.workbook import Workbook

        return Workbook(path, notation, names)
    if path.is_file() and name.removesuffix(".gz").endswith(TEXT):
        return open_csv(path, notation, names)
    raise InputError(
        f"The format of {path} is unknown. Give a .csv, .tsv, .xlsx or .parquet file, "
        "or a folder of Parquet."
    )
