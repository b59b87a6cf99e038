"""Runs a command so that it always ends tidily: one line for an error, and no draft left."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from whybox.cli.app import application
from whybox.cli.text import one_line
from whybox.core.errors import WhyboxError

ERROR = 2  # 1 is kept for --fail-under
STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

# The library's messages name its keywords, and here they are options.
FLAGS = {"k": "reasons", "models": "model", "n_jobs": "jobs", "n_rows": "rows"}
KEYWORD = re.compile(
    r"(?<!\S)(adverse|budget|folds|groups|k|method|models|n_jobs|n_rows|n_samples|output|seed"
    r"|spot_checks|surrogate|target|tolerance|top_k)=(?=(\.?(?:\s|$))?)"
)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """The exit status of one command."""
    try:
        with _unwinding_on_stop(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            app = application()
            return app(list(arguments) or ["--help"], "whybox", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("WHYBOX_DEBUG"):
            raise
        print(f"error: {one_line(_describe(error))}", file=sys.stderr)
        return ERROR


def _describe(error: Exception) -> str:
    if isinstance(error, WhyboxError):
        return KEYWORD.sub(_as_flag, str(error))
    if hasattr(error, "format_message"):  # Typer's, about the arguments
        return f"{error.format_message().rstrip('.')}. See --help."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Give fewer rows or a smaller background."
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        cause = os.strerror(error.errno) if error.errno else str(error)
        return f"{cause}{where}. Check the path, its permissions and the free space."
    return (
        f"whybox failed with {type(error).__name__}: {error}. "
        "Set WHYBOX_DEBUG=1 for the traceback, and report it."
    )


def _as_flag(found: re.Match[str]) -> str:
    flag = "--" + FLAGS.get(found[1], found[1]).replace("_", "-")
    return f"{flag} " if found[2] is None else flag


def _show_warning(message: Warning | str, *_: object) -> None:
    print(f"warning: {one_line(str(message))}", file=sys.stderr)


@contextmanager
def _unwinding_on_stop() -> Iterator[None]:
    """By default these signals end the process at once, before drafts can be removed."""
    caught = [stop for stop in STOPS if signal.getsignal(stop) == signal.SIG_DFL]  # nohup stays
    for stop in caught:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for stop in caught:
            signal.signal(stop, signal.SIG_DFL)
