"""Telling the user how far a run has come, and what would make a long one shorter."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from whybox.results.record import Record

Progress = bool | Callable[[int], object] | None
LONG_SECONDS = 30
SETTLED_SECONDS = 2  # before this, the pace is mostly that of compiling


@contextmanager
def reporting(
    progress: Progress, rows: int, record: Record
) -> Iterator[Callable[[int], object] | None]:
    """Give the function to tell each count of rows done, or None if nobody is listening."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and _is_watched()):
        with ExitStack() as stack:
            yield _Watch(stack, rows, record, at_once=bool(progress)).advance
    else:
        yield None


def cheaper_choices(record: Record) -> list[str]:
    """In a few words each."""
    choices = []
    if record.exact and record.background_rows is not None:
        choices.append("a smaller background")
    if not record.exact and not record.declaration.stand_in:
        if "tolerance" in record.options:
            choices.append("a larger tolerance (twice as large takes a quarter of the time)")
        choices.append("the mashap method, which is approximate but far quicker on many rows")
    return choices


def _is_watched() -> bool:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return watched and find_spec("rich") is not None  # a service may be installed without it


class _Watch:
    """Shows a bar at once, or else when the run turns out to be long."""

    def __init__(self, stack: ExitStack, rows: int, record: Record, at_once: bool) -> None:
        self.stack, self.rows, self.record = stack, rows, record
        self.done, self.start, self.told = 0, time.monotonic(), False
        self.first: tuple[float, int] | None = None
        self.bar: Any = self._bar() if at_once else None

    def advance(self, rows: int) -> None:
        self.done += rows
        now = time.monotonic()
        self.first = since, before = self.first or (now, self.done)
        if self.done == before and now - self.start > LONG_SECONDS / 2:
            since, before = self.start, 0  # too slow to be compilation alone
        if not self.told and now - since >= SETTLED_SECONDS and before < self.done < self.rows:
            left = (now - since) / (self.done - before) * (self.rows - self.done)
            if now - self.start + left > LONG_SECONDS:
                self._tell(left)
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=self.done)

    def _tell(self, seconds: float) -> None:
        self.told, self.bar = True, self.bar or self._bar()
        span = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
        lines = [f"This will take about {span} more.", *self.record.notes]
        if choices := cheaper_choices(self.record):
            lines.append(f"It would be quicker with {', or '.join(choices)}.")
        printable = "".join(c if c.isprintable() else "?" for c in " ".join(lines))
        self.bar.console.print(printable, markup=False, highlight=False, emoji=False)

    def _bar(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress as Bar

        bar = self.stack.enter_context(Bar(console=Console(stderr=True), transient=True))
        bar.add_task("Explaining", total=self.rows)
        return bar
