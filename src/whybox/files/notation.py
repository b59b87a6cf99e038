"""How a file is written. Light, so that `--help` waits for no library."""

from dataclasses import dataclass

from whybox.core.errors import InputError


@dataclass(frozen=True)
class Notation:
    """How a text file or a workbook is written. What is None is left for the file to show."""

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None  # once it is known, digits may be grouped in thousands
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.decimal!r} is unknown. Give '.' or ','.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give a name that Python knows, such as "
                "utf-8, cp1252 or shift_jis."
            ) from None
