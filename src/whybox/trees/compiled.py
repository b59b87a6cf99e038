"""How the tree kernels are compiled.

They allocate nothing: callers pass their work space in. That lets numba drop reference counts,
which cost time in short loops and much of the time to compile. An argument that is None removes
the branches that test it, so a call compiles only what it uses. There is no `fastmath`: it breaks
the routing of NaN, and lets a row's value depend on its place in the batch.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Called from Python.
kernel: Decorator = njit(cache=True, nogil=True, **_OPTIONS)
# Called only from other compiled functions, and cached as part of them.
routine: Decorator = njit(no_cpython_wrapper=True, **_OPTIONS)
