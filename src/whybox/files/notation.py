"""How a file is written. Light, so that `--help` waits for no library."""

from dataclasses import dataclass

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
