"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


_ZERO = bytes(8)


def zeros_view(shape: tuple[int, ...]) -> Floats:
    """Read-only zeros that take no memory: the standard errors of an exact result."""
    return np.ndarray(shape, np.float64, _ZERO, strides=(0,) * len(shape))
