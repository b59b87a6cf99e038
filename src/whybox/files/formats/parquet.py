"""Parquet, as one file or a folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError, listed
from whybox.core.files import by_number, check_plain_folder
from whybox.files.notation import Notation

PARQUET = (".parquet", ".pq")
NO_KEY = "__HIVE_DEFAULT_PARTITION__"
UNNAMED_INDEX = "__index_level_0__"


@dataclass
class Piece:
    """One file, with the columns that it implies but does not hold."""

    path: Path
    rows: int
    keys: dict[str, pa.Scalar] = field(default_factory=dict)  # from its folders' names
    ranges: dict[str, range] = field(default_factory=dict)  # pandas saves consecutive ids so

    def completed(self, table: pa.Table, start: int) -> pa.Table:
        implied = {name: pa.repeat(value, len(table)) for name, value in self.keys.items()}
        for name, ids in self.ranges.items():
            implied[name] = pa.array(ids.start + ids.step * np.arange(start, start + len(table)))
        for name, values in implied.items():
            if name not in table.column_names:
                table = table.append_column(name, values)
        return table


class Parquet:
    """A file, or a folder of them. Folders named `column=value` give their files that column."""

    is_text = False

    def __init__(self, path: Path, notation: Notation) -> None:
        self.path, self.notation = path, notation
        self.notes: list[str] = []
        files = self._files_in(path) if path.is_dir() else [path]
        self.pieces, schemas, complete = [], [], []
        for file, keys in zip(files, _keys(files, path), strict=True):
            with _reading(file) as parquet:
                schemas.append(schema := parquet.schema_arrow)
                rows = parquet.metadata.num_rows
                complete.append(_complete(parquet))
            self.pieces.append(Piece(file.absolute(), rows, keys, _ranges(schema, rows)))
        self.complete = set.intersection(*complete)
        self.files = [piece.path for piece in self.pieces]
        self.rows = sum(piece.rows for piece in self.pieces)
        counted = (p.ranges.get(UNNAMED_INDEX, range(p.rows)) == range(p.rows) for p in self.pieces)
        if all(counted) and not any(UNNAMED_INDEX in schema.names for schema in schemas):
            for piece in self.pieces:  # positions, not ids
                piece.ranges.pop(UNNAMED_INDEX, None)
        pairs = zip(self.pieces, schemas, strict=True)
        whole = {p.path: p.completed(schema.empty_table(), 0).schema for p, schema in pairs}
        self.schema = _common_schema(path, whole)
        stored = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [name for name in stored if name in self.schema.names]
        self.index += self.pieces[0].ranges
        self.dtypes = self.schema.empty_table().to_pandas().dtypes.to_dict()

    def tables(self, columns: Sequence[str], size: int, start: int = 0) -> Iterator[pa.Table]:
        """From row `start`. Files and row groups before it are not read."""
        for piece in self.pieces:
            skip, start = start, max(0, start - piece.rows)
            if skip >= piece.rows:
                continue
            with _reading(piece.path) as parquet:
                groups = range(parquet.num_row_groups)
                starts = np.cumsum([0, *(parquet.metadata.row_group(g).num_rows for g in groups)])
                first = int(np.searchsorted(starts, skip, "right")) - 1
                at = int(starts[first])
                for batch in parquet.iter_batches(size, groups[first:], columns, use_threads=False):
                    if at + len(batch) > skip:
                        table = piece.completed(pa.table(batch), at).select(columns)
                        yield table.slice(max(0, skip - at))
                    at += len(batch)

    def _files_in(self, folder: Path) -> list[Path]:
        check_plain_folder(folder)
        found = sorted(_walk(folder, [folder.resolve()]), key=by_number)
        if not (files := list(filter(_is_parquet, found))):
            raise InputError(f"The folder {folder} holds no Parquet file. Name a file instead.")
        if others := [str(file) for file in sorted({*found} - {*files})]:
            self.notes.append(f"Left out {listed(others, 4)}, which is not Parquet.")
        return files


def _walk(folder: Path, roots: list[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead to what is read anyway."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "_")) and "=" not in entry.name:
            continue
        if entry.is_symlink():
            target = entry.resolve()
            inside = (target.relative_to(root) for root in roots if target.is_relative_to(root))
            seen = any(not any(p.startswith((".", "_")) for p in path.parts) for path in inside)
            if seen or any(root.is_relative_to(target) for root in roots):
                continue
            roots.append(target)
        yield from _walk(entry, roots) if entry.is_dir() else [entry]


def _is_parquet(file: Path) -> bool:
    """Hive and Athena write files with no suffix."""
    if file.suffix.lower() in PARQUET:
        return True
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Buffered, or else a row group is read whole, however large.
        with pq.ParquetFile(
            path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        ) as parquet:
            yield parquet
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or is not Parquet. Export it again.") from error


def _complete(parquet: pq.ParquetFile) -> set[str]:
    """The columns of whole numbers or flags in which the file's statistics count no null."""
    groups = [parquet.metadata.row_group(g) for g in range(parquet.num_row_groups)]
    return {
        column.path
        for place, column in enumerate(parquet.schema)
        if column.physical_type in ("BOOLEAN", "INT32", "INT64")
        and all(getattr(g.column(place).statistics, "null_count", 1) == 0 for g in groups)
    }


def _keys(files: Sequence[Path], root: Path) -> list[dict[str, pa.Scalar]]:
    """A key is a whole number if all its values are written as such, and else text."""
    pairs = (re.findall(r"([^/=]*)=([^/]*)/", f.relative_to(root).as_posix()) for f in files)
    written = [{unquote(name): unquote(value) for name, value in each} for each in pairs]
    whole = re.compile(rf"0|-?[1-9]\d{{0,17}}|{NO_KEY}")
    texts = {name for keys in written for name, value in keys.items() if not whole.fullmatch(value)}

    def typed(name: str, value: str) -> pa.Scalar:
        text = pa.scalar(None if value == NO_KEY else value, pa.string())
        return text if name in texts else text.cast(pa.int64())

    return [{name: typed(name, value) for name, value in keys.items()} for keys in written]


def _ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):
            name = UNNAMED_INDEX if index["name"] is None else str(index["name"])
            ids = range(index["start"], index["stop"], index["step"])
            # A table that was cut into files may have left its whole range in each.
            if len(ids) == rows and name not in schema.names:
                return {name: ids}
    return {}


def _common_schema(path: Path, schemas: Mapping[Path, pa.Schema]) -> pa.Schema:
    try:
        common = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The columns of {path} do not agree ({error}). Give each one name and one type."
        ) from error
    for file, schema in schemas.items():
        if absent := sorted({*common.names} - {*schema.names}):
            raise InputError(f"{file} lacks the column {listed(absent)}. Add it, or move the file.")
    return common
