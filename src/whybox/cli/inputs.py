"""The options of every command that reads files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whybox.cli.options import Texts, option
from whybox.files.notation import Notation

if TYPE_CHECKING:
    from whybox.files.read import InputTables


@dataclass(frozen=True)
class Inputs:
    ids: Annotated[Texts, option("--id", "COLUMN", "A column that names the rows.")] = None
    drop: Annotated[Texts, option("--drop", "COLUMN", "A column to leave out.")] = None
    categorical: Annotated[
        Texts, option("--categorical", "COLUMN", "A column of categories, whatever it looks like.")
    ] = None
    separator: Annotated[
        str | None, option("--separator", "MARK", "Between cells, if it is not found.")
    ] = None
    encoding: Annotated[
        str | None, option("--encoding", "NAME", "Of text that is not Unicode, such as cp1252.")
    ] = None
    decimal: Annotated[
        str | None, option("--decimal", "MARK", "',' or '.', if no cell shows which it is.")
    ] = None
    date_format: Annotated[
        str | None, option("--date-format", "FORMAT", "If no cell shows it: '%d/%m/%y'.")
    ] = None
    missing: Annotated[
        Texts, option("--missing", "TEXT", "A cell that means no value, such as '?'.")
    ] = None
    sheet: Annotated[str | None, option("--sheet", "NAME", "Which sheet of a workbook.")] = None
    allow_pickle: Annotated[
        bool, option("--allow-pickle", None, "Load pickle and joblib files, which can run code.")
    ] = False
    trust: Annotated[Texts, option("--trust", "TYPE", "A type that a skops file may hold.")] = None

    @property
    def trusted(self) -> Sequence[str]:
        return self.trust or ()

    @property
    def notation(self) -> Notation:
        missing = tuple(self.missing or ())
        return Notation(
            self.separator, self.encoding, self.decimal, self.date_format, missing, self.sheet
        )

    def open(
        self,
        data: Path,
        background: Path | None,
        model: Any,
        outcomes: Sequence[str] = (),
        weights: str | None = None,
    ) -> "InputTables":
        """Both files with one set of columns and types: those that `model` takes, if it says."""
        from whybox.files.read import Roles, open_tables

        roles = Roles(self.ids or (), self.drop or (), self.categorical or (), outcomes, weights)
        return open_tables(data, background, self.notation, roles, model)

    def model(self, given: str) -> Any:
        """From a file, or `module:name`."""
        from whybox.models.files import load_model

        return load_model(given, self.allow_pickle, self.trusted)
