"""Writing files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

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
