"""How a model is called, and on which scales."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Call = Callable[[Any], Any]


@dataclass(frozen=True)
class Calls:
    """A picklable function of rows for each scale. The first scale is the model's own."""

    by_scale: dict[str, Call]
    classes: tuple[Any, ...] | None = None  # None too for yes/no labels, each of which is an output
    probed: int = 0  # rows that the model scored for this to be found out


def classes_of(model: Any) -> tuple[Any, ...] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or len(classes) == 0 or np.ndim(classes[0]):
        return None
    return tuple(np.asarray(classes).tolist())
