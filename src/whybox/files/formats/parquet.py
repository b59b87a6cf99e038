"""Parquet, as one file or a folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError, listed

PARQUET = (".parquet", ".pq")


class Parquet:
    """A file, or a folder of them. Folders named `column=value` give their files that column."""

    is_text = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self._files = _partitions(path) if path.is_dir() else {path: {}}
        self.rows = 0
        schemas = {}
        for file, keys in self._files.items():
            with _reading(file) as parquet:
                schemas[file] = _with_keys(parquet.schema_arrow.empty_table(), keys).schema
                self.rows += parquet.metadata.num_rows
        self.schema = _common_schema(path, schemas)
        stored = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [name for name in stored if name in self.schema.names]
        self.dtypes = self.schema.empty_table().to_pandas().dtypes.to_dict()

    def tables(self, columns: Sequence[str], size: int) -> Iterator[pa.Table]:
        for file, keys in self._files.items():
            with _reading(file) as parquet:
                for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                    yield _with_keys(pa.table(batch), keys).select(columns)


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Buffered, or else a row group is read whole, however large.
        with pq.ParquetFile(
            path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        ) as parquet:
            yield parquet
    except (PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or is not Parquet. Export it again.") from error


def _partitions(folder: Path) -> dict[Path, dict[str, Any]]:
    import pyarrow.dataset as ds

    def numbered(file: Path) -> list[Any]:  # part.2 comes before part.10
        return [int(s) if s.isdecimal() else s for s in re.split(r"(\d+)", str(file))]

    found = (file for file in folder.rglob("*") if file.suffix.lower() in PARQUET)
    files = [
        file
        for file in sorted(found, key=numbered)
        if file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"The folder {folder} holds no .parquet file. Name a file instead.")
    with _reading(files[0]):
        dataset = ds.dataset(files, partitioning="hive", partition_base_dir=str(folder))
    return {
        file: ds.get_partition_keys(fragment.partition_expression)
        for file, fragment in zip(files, dataset.get_fragments(), strict=True)
    }


def _with_keys(table: pa.Table, keys: Mapping[str, Any]) -> pa.Table:
    for name, value in keys.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def _common_schema(path: Path, schemas: Mapping[Path, pa.Schema]) -> pa.Schema:
    try:
        common = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The columns of {path} do not agree ({error}). Give each one name and one type."
        ) from error
    for file, schema in schemas.items():
        if absent := [name for name in common.names if name not in schema.names]:
            raise InputError(f"{file} lacks the column {listed(absent)}. Add it, or move the file.")
    return common
