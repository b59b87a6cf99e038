"""Writing files whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a hidden path to write to, which replaces `path` only if the block ends well."""
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or write elsewhere.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    draft = path.with_name(f".{path.name[:100]}.{uuid4().hex[:8]}.tmp")
    try:
        draft.touch()
        if path.exists():
            draft.chmod(path.stat().st_mode)  # a private file stays private
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class GrowingParquet:
    """Appends tables to a file, which is written again if one needs wider types.

    A column of Python objects shows its type only by its values, and its first may all be missing.
    """

    def __init__(self, path: Path, opener: Callable[..., pq.ParquetWriter] = pq.ParquetWriter):
        self.path, self.opener = path, opener
        self.file: pq.ParquetWriter | None = None

    def append(self, table: pa.Table) -> None:
        self.file = self.file or self.opener(self.path, table.schema)
        try:
            table = table.cast(self.file.schema)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            self.file.close()
            wider = pa.unify_schemas([table.schema, self.file.schema], promote_options="permissive")
            narrow = self.path.replace(self.path.with_suffix(".old"))
            try:
                self.file = self.opener(self.path, wider)
                with pq.ParquetFile(narrow) as old:
                    for group in range(old.num_row_groups):
                        self.file.write_table(old.read_row_group(group).cast(self.file.schema))
            finally:
                narrow.unlink()
            table = table.cast(self.file.schema)
        self.file.write_table(table)

    def close(self) -> None:
        if self.file is not None:
            self.file.close()
