"""A run's finished chunks, kept beside its output so that the same run can go on from them."""

import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from whybox.core.errors import InputError
from whybox.core.files import remove_drafts
from whybox.results.explanation import Explanation
from whybox.results.storage import load, saving

PARTS = "part.*-*.parquet"


@dataclass
class KeptChunks:
    folder: Path
    mark: Path  # in the folder, for as long as it is this run's
    done: list[Path] = field(default_factory=list)  # they cover the first `rows` rows, in order
    rows: int = 0

    def save(self, start: int, e: Explanation, extra: Mapping[str, Any] | None = None) -> None:
        self._check_own()
        with saving(self._path(start, len(e))) as write:
            write(e, extra)

    def count(self, rows: int) -> Path:
        """Note that the next `rows` rows are saved, and give their file."""
        self.done.append(self._path(self.rows, rows))
        self.rows += rows
        return self.done[-1]

    def replayed(self, first: Explanation) -> Iterator[Explanation]:
        """What an earlier run finished, if it began as `first` does.

        A model can change while its file does not, as one behind an endpoint may.
        """
        paths = {int(path.stem[5:].split("-")[0]): path for path in self.folder.glob(PARTS)}
        while self.rows in paths:
            try:
                e = load(paths[self.rows])
            except InputError:  # damaged, so it is made again
                break
            if self.rows == 0 and not _begins_with(e, first):
                break
            self.count(len(e))
            yield e
        self._prune()

    def publish(self, out: Path) -> None:
        """Make the folder itself the output."""
        self._prune()
        for other in self.folder.glob("[._]*"):
            other.unlink()
        out = out.resolve()
        if out.is_dir():
            shutil.rmtree(out)
        out.unlink(missing_ok=True)
        self.folder.rename(out)

    def _path(self, start: int, rows: int) -> Path:
        return self.folder / f"part.{start:012}-{start + rows:012}.parquet"

    def _check_own(self) -> None:
        if not self.mark.exists():
            raise InputError(
                f"Another run has taken {self.folder.name}, or it was deleted. Give each run its "
                "own output."
            )

    def _prune(self) -> None:
        self._check_own()
        for path in {*self.folder.glob(PARTS)} - {*self.done}:
            path.unlink()


@contextmanager
def kept_beside(outputs: list[Path], run: object, shared: bool) -> Iterator[KeptChunks]:
    """`run` holds all that decides the results. The chunks outlast only a failure.

    They hold the data, so only their owner can read them, unless they are `shared` with workers to
    become the first output.
    """
    outputs = [path.resolve() for path in outputs]
    for path in outputs:
        remove_drafts(path)
    folder = outputs[0].with_name(f".{outputs[0].name[:100]}.parts")
    mark = folder / f"_{sha256(ascii(run).encode()).hexdigest()}"
    if not mark.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(_open_as(outputs[0]) if shared else 0o700)
        mark.touch()
    try:
        yield KeptChunks(folder, mark)
    except BaseException as error:
        if mark.exists() and any(folder.glob(PARTS)):
            error.add_note(f"Finished rows are kept in {folder.name}: run again to go on.")
        elif mark.exists():
            shutil.rmtree(folder, ignore_errors=True)
        raise
    if mark.exists():
        shutil.rmtree(folder, ignore_errors=True)


def _open_as(out: Path) -> int:
    """The mode of a folder that is closed to whoever cannot read the output that it replaces."""
    mode = out.stat().st_mode if out.exists() else 0o777
    return 0o700 | (0o070 if mode & stat.S_IRGRP else 0) | (0o007 if mode & stat.S_IROTH else 0)


def holds_only_parts(folder: Path) -> bool:
    return all(path.match(PARTS) for path in folder.iterdir())


def stamps(paths: list[Path]) -> list[tuple[str, int, int] | None]:
    """What changes when a file does."""
    found = ((path, path.stat() if path.exists() else None) for path in paths)
    return [info and (str(path), info.st_size, info.st_mtime_ns) for path, info in found]


def _begins_with(e: Explanation, first: Explanation) -> bool:
    pairs = ((e.values, first.values), (e.predictions, first.predictions))
    rows = min(len(e), len(first))
    return e.values.shape[1:] == first.values.shape[1:] and all(
        np.allclose(kept[:rows], new[:rows], 1e-9, 1e-12) for kept, new in pairs
    )
