"""Runs a command so that it always ends tidily: one line for an error, and no draft left."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from typer.main import get_command

from whybox.cli.app import application
from whybox.cli.remedies import FLAGS_IN_USE, in_options
from whybox.cli.text import one_line
from whybox.core.errors import WhyboxError

ERROR = 2  # 1 is kept for --fail-under
STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Searching the libraries' objects for garbage, as they load and again on exit, is a third of a
    # short run.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """The exit status of one command."""
    try:
        with _unwinding_on_stop(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            program: Any = get_command(application())
            command = program.commands.get(arguments[0] if arguments else None, program)
            FLAGS_IN_USE.set({flag for each in command.params for flag in each.opts})
            return program(list(arguments) or ["--help"], "whybox", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("WHYBOX_DEBUG"):
            raise
        message = " ".join([_describe(error), *getattr(error, "__notes__", ())])
        print(f"error: {one_line(message)}", file=sys.stderr)
        return ERROR


def _describe(error: Exception) -> str:
    if isinstance(error, WhyboxError):
        return in_options(str(error))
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
