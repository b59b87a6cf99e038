"""What the commands print. Results go to stdout; progress goes to stderr, and only a terminal."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from whybox.cli.remedies import in_options
from whybox.cli.text import visible

BAR_WIDTH = 24
VERDICT_STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red"}


def say(text: str = "", style: str = "") -> None:
    console = Console()
    console.print(Text(visible(text), style), soft_wrap=not console.is_terminal)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {in_options(note)}", "yellow")


def say_written(*paths: Path | None) -> bool:
    """Name the files that were written. False if there are none."""
    if names := [str(path) for path in paths if path]:
        say(f"Wrote {' and '.join(names)}.")
    return bool(names)


def show_bars(sizes: pd.Series, heading: str) -> None:
    """One bar a feature, with its sign if it has one."""
    block = "#" if Console().options.ascii_only else "█"
    names = Column("feature", max_width=40, overflow="fold")
    table = _table(names, Column(heading, justify="right"), Column(""))
    longest = sizes.abs().max() or 1
    digits = max(0, 3 - math.floor(math.log10(longest)))
    for name, size in sizes.items():
        bar = Text(block * round(BAR_WIDTH * abs(size) / longest), "cyan" if size > 0 else "red")
        table.add_row(Text(visible(str(name))), f"{size:.{digits}f}", bar)
    _print(table)


def show_table(frame: pd.DataFrame) -> None:
    columns = (
        Column(
            Text(visible(str(name))),
            justify="right" if pd.api.types.is_numeric_dtype(dtype) else "left",
            overflow="fold",
        )
        for name, dtype in frame.dtypes.items()
    )
    table = _table(*columns)
    for row in frame.itertuples(index=False):
        table.add_row(*map(_cell, row))
    _print(table)


def working(label: str) -> AbstractContextManager[object]:
    """Show that something is going on, if a person is watching."""
    console = Console(stderr=True)
    return console.status(label) if console.is_terminal else nullcontext()


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, padding=0)


def _print(table: Table) -> None:
    console = Console()
    if not console.is_terminal:  # a log has no edge at which to fold
        console.width = 1000
    console.print(table)


def _cell(value: object) -> Text:
    if isinstance(value, float):
        return Text("" if pd.isna(value) else f"{value:.3f}")
    return Text(visible(str(value)), VERDICT_STYLES.get(str(value), ""))
