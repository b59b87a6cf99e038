"""Files of rows, read a part at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from whybox.core.errors import InputError
from whybox.files.formats.delimited import TEXT, open_csv
from whybox.files.formats.parquet import PARQUET, Parquet
from whybox.files.formats.workbook import open_workbook
from whybox.files.notation import Notation


class Source(Protocol):
    path: Path
    schema: pa.Schema
    is_text: bool  # whether the cells are text, whatever they mean
    index: list[str]  # the columns that hold a pandas index
    rows: int
    notes: list[str]

    @property
    def dtypes(self) -> Mapping[str, Any]:
        """The pandas dtypes that the file records."""

    def tables(self, columns: Sequence[str], size: int) -> Iterator[pa.Table]:
        """All the rows, in order, in tables of at most `size`."""


def open_source(path: Path, notation: Notation) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    name = path.name.lower()
    if path.is_dir() or name.endswith(PARQUET):
        return Parquet(path)
    if path.is_file() and name.endswith(".xlsx"):
        return open_workbook(path, notation)
    if path.is_file() and name.removesuffix(".gz").endswith(TEXT):
        return open_csv(path, notation)
    raise InputError(
        f"The format of {path} is unknown. Give a .csv, .tsv, .xlsx or .parquet file, "
        "or a folder of Parquet."
    )
