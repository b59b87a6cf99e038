"""Writing files whole or not at all, and what readers of a folder of parts share."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError

# What a table keeps beside its files to say which of them count.
LEDGERS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def check_plain_folder(folder: Path) -> None:
    """Refuse one whose Parquet files, taken together, are not its table."""
    if (folder / "_temporary").exists():
        raise InputError(f"Spark has not finished writing {folder}. Wait, or run the job again.")
    for pattern, kind in LEDGERS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is a table of {kind}'s, whose files may still hold deleted and replaced "
                "rows. Export it as plain Parquet."
            )


def by_number(path: Path) -> str:
    """A key under which part.2 comes before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def remove_drafts(path: Path) -> None:
    """Those that a process left when it was killed while it wrote `path`."""
    for suffix in ("tmp", "old"):
        for draft in path.parent.glob(f".{glob.escape(path.name[:100])}.{'[0-9a-f]' * 8}.{suffix}"):
            draft.unlink()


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
                shutil.copymode(narrow, self.path)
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
