"""The Parquet files that hold one explanation: a single file, or a folder of parts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from whybox.core.errors import InputError, WhyboxError
from whybox.core.files import by_number, check_plain_folder

FORMAT = 1
KEY = b"whybox"
PREFIX = "whybox:"
ABOUT = f"{PREFIX}about"  # Dask's place for the metadata
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
OWN_TO_A_PART = ("model_rows", "id_columns")


def parts_of(path: str | PathLike[str]) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    """Each file that has rows, in the order of the numbers in their names, with its metadata."""
    first = None
    for part in _paths(Path(path)):
        with readable(part), pq.ParquetFile(part, page_checksum_verification=True) as file:
            if file.metadata.num_rows == 0:
                continue
            about = _about(part, file)
            shared = json.dumps({k: v for k, v in about.items() if k not in OWN_TO_A_PART})
            if (first := first or shared) != shared:
                raise InputError(
                    f"{path} holds parts of different runs, such as {part.name}. "
                    "Write each run to an empty folder."
                )
            yield file, about
    if first is None:
        raise InputError(f"{path} holds no rows. Load a file or a folder that whybox wrote.")


@contextmanager
def readable(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (WhyboxError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        raise InputError(
            f"{path} is damaged or is not Parquet ({type(error).__name__}). "
            "Restore it from a copy, or explain the rows again."
        ) from error


def _paths(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    check_plain_folder(path)
    found = [
        each
        for each in path.rglob("*")
        if each.is_file() and not any(n[0] in "._" for n in each.relative_to(path).parts)
    ]
    return sorted(found, key=by_number)


def _about(path: Path, file: pq.ParquetFile) -> dict[str, Any]:
    metadata = file.metadata.metadata or {}
    text = metadata.get(KEY)
    if text is None and ABOUT in file.schema_arrow.names:
        text = next(file.iter_batches(1, columns=[ABOUT]))[0][0].as_py()
    if text is None and SPARK_SCHEMA in metadata:
        notes = (field["metadata"] for field in json.loads(metadata[SPARK_SCHEMA])["fields"])
        text = next((note[KEY.decode()] for note in notes if KEY.decode() in note), None)
    if text is None:
        raise InputError(
            f"{path} holds no explanation. Load what whybox saved, or what a cluster wrote of all "
            "its columns."
        )
    about = json.loads(text)
    if about["format"] != FORMAT:
        raise InputError(f"{path} has format {about['format']}, not {FORMAT}. Upgrade whybox.")
    return about
