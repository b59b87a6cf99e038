"""How a model is called, and on which scales."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats

Call = Callable[[Any], Any]


@dataclass(frozen=True)
class Calls:
    """A picklable function of rows for each scale. The first scale is the model's own."""

    by_scale: dict[str, Call]
    classes: tuple[Any, ...] | None = None  # None too for yes/no labels, each of which is an output
    probed: int = 0  # rows that the model scored for this to be found out
    bare: Call | None = None  # in place of `by_scale`, where the scores alone show what they are
    may_be_labels: bool = False  # nothing says that whole numbers from it are quantities


def classes_of(model: Any) -> tuple[Any, ...] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or len(classes) == 0 or np.ndim(classes[0]):
        return None
    return tuple(np.asarray(classes).tolist())


def votes(predict: Call, classes: tuple[Any, ...], inputs: Any) -> Floats:
    """Predicted labels as scores: 1 for the class chosen, 0 for the others."""
    return (np.ravel(predict(inputs))[:, None] == np.array(classes)).astype(np.float64)
