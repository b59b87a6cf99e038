"""The options that ask for reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from whybox.cli.options import Texts, option
from whybox.core.errors import InputError
from whybox.files.names import find_column, listed_in


@dataclass(frozen=True)
class ReasonOptions:
    reasons: Annotated[
        int | None, option("--reasons", "K", "Add each row's top adverse factors in words.")
    ] = None
    adverse: Annotated[
        str | None, option("--adverse", "OUTCOME", "What is bad: a class, or higher or lower.")
    ] = None
    reference: Annotated[
        str | None, option("--reference", "WORDS", "What the reasons call the background.")
    ] = None
    wording: Annotated[
        Path | None, option("--wording", "FILE", "Your sentences: a CSV of feature, code, text.")
    ] = None
    points: Annotated[
        float | None, option("--points", "NUMBER", "Use points, so many to double the odds.")
    ] = None
    floor: Annotated[
        float | None, option("--floor", "NUMBER", "The least effect that is a reason.")
    ] = None
    forbidden: Annotated[
        Texts, option("--forbidden", "FEATURE", "Mark for review the rows that this decides.")
    ] = None
    long: Annotated[
        Path | None, option("--long", "FILE", "Also write the reasons here, one to a line.")
    ] = None

    def check(self, out: Path | None, report: Path | None) -> None:
        if self.reasons is None:
            given = [name for name, value in vars(self).items() if value is not None]
            if idle := [name for name in given if not (name == "adverse" and report)]:
                raise InputError(f"--{idle[0]} is about the reasons. Pass --reasons K too.")
        elif not (out or self.long):
            raise InputError("--reasons adds columns to the output. Name one with -o.")
        elif self.adverse is None:
            raise InputError(
                "Reasons need to know which outcome is adverse. Pass --adverse with that class, "
                "or --adverse higher or --adverse lower for the score."
            )
        elif out and self.long and out.resolve() == self.long.resolve():
            raise InputError(f"-o and --long both name {out}. Give each its own file.")

    def arguments(self, columns: Sequence[str]) -> dict[str, Any] | None:
        """For `Explanation.reasons`, beside `adverse`."""
        if self.reasons is None:
            return None
        forbidden = listed_in(self.forbidden or (), columns)
        return {
            "k": self.reasons,
            "reference": self.reference,
            "wording": self.wording and self.wording.absolute(),
            "points": self.points,
            "floor": self.floor or 0.0,
            "forbidden": [find_column(columns, name) or name for name in forbidden],
        }
