"""category_encoders."""

from collections.abc import Sequence
from typing import Any


def combined(step: Any) -> Sequence[Any]:
    return step.cols if type(step).__name__ == "HashingEncoder" else ()
