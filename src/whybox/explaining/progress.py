"""Telling the user how far a run has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = bool | Callable[[int], object]


@contextmanager
def reporting(progress: Progress, rows: int) -> Iterator[Callable[[int], object] | None]:
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Explaining", total=rows)
        yield lambda done: bar.advance(task, done)
