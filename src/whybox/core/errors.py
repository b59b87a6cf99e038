"""The errors that whybox raises on purpose. Each is one line: the cause, then the remedy."""

from collections.abc import Iterable


class WhyboxError(ValueError):
    """Base of every error that the caller can mend."""


class InputError(WhyboxError):
    """The data, a file or an option cannot be used."""


class ModelError(WhyboxError):
    """The model failed, or returned something that is not a score for each row."""


class UnsupportedModelError(WhyboxError):
    """The model cannot be read exactly. It can still be explained as a black box.

    `depth` says how far the reading got: 0 for a model of another kind altogether. Of several
    refusals, the user is shown the deepest.
    """

    def __init__(self, message: str, depth: int = 0) -> None:
        super().__init__(message)
        self.depth = depth


def cause_of(error: BaseException) -> str:
    """Another library's error as part of one line of ours."""
    words = " ".join(str(error).partition("Stack trace:")[0].split())[:300].rstrip(".")
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
