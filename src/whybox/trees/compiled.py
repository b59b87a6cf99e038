"""How the tree kernels are compiled.

They allocate nothing: callers pass their work space in. That lets numba drop reference counts,
which cost time in short loops and much of the time to compile. An argument that is None removes
the branches that test it, so a call compiles only what it uses. There is no `fastmath`: it breaks
the routing of NaN, and lets a row's value depend on its place in the batch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from whybox.core.arrays import Floats
from whybox.core.compiled import Function, compiled

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = compiled(**_OPTIONS)  # called from Python


def plain(matrix: Floats) -> Floats:
    """Writeable, contiguous and float64: any other kind of array would compile a kernel anew."""
    matrix = np.ascontiguousarray(matrix, float)
    return matrix if matrix.flags.writeable else matrix.copy()


def routine(function: Function) -> Function:
    """Called only from other compiled functions, and cached as part of them."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def _add_two(typing: Any, array: Any, at: Any, first: Any, second: Any) -> Any:
    """`array[at] += first; array[at + 1] += second`, in one load, one sum and one store.

    For contiguous float64 arrays. numba cannot vectorise a loop whose addends are looked up.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        two = ir.VectorType(ir.DoubleType(), 2)
        data = context.make_array(array)(context, builder, args[0]).data
        place, addends = builder.bitcast(builder.gep(data, [args[1]]), two.as_pointer()), two(None)
        for lane in range(2):
            addends = builder.insert_element(addends, args[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(place, align=8), addends), place, align=8)

    return types.void(array, types.intp, types.float64, types.float64), build


add_two: Function = intrinsic(_add_two)
