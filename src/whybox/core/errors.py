"""The errors that whybox raises on purpose. Each is one line: the cause, then the remedy."""

from collections.abc import Iterable


class WhyboxError(ValueError):
    """Base of every error that the caller can mend."""


class InputError(WhyboxError):
    """The data, a file or an option cannot be used."""


class ModelError(WhyboxError):
    """The model failed, or returned something that is not a score for each row."""


class UnsupportedModelError(WhyboxError):
    """The model cannot be read exactly. It can still be explained as a black box."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
