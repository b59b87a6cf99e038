"""What a command was told to read. Light, so that `--help` waits for no library."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whybox.core.errors import InputError


@dataclass(frozen=True)
class Notation:
    """How a text file or a workbook is written, where the file itself cannot say."""

    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None  # once it is given, digits may be grouped in thousands
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.decimal!r} is unknown. Give '.' or ','.")


@dataclass(frozen=True)
class Inputs:
    data: Path
    background: Path | None
    notation: Notation
    ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    outcomes: Sequence[str] = ()  # the columns of logged predictions, or of true labels
    allow_pickle: bool = False
    trusted: Sequence[str] = ()


@dataclass(frozen=True)
class Outputs:
    table: Path | None
    report: Path | None

    def written(self) -> str:
        paths = [str(path) for path in (self.table, self.report) if path]
        return f"Wrote {' and '.join(paths)}." if paths else ""
