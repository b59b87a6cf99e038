"""Vectors of numbers for compiled code, which LLVM maps to any processor's registers.

numba vectorises only long loops over few arrays. These also serve short loops, and keep what is
between two steps out of memory. They have arithmetic and comparisons, also with a plain number.
Each lane is rounded as a plain number would be.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
INDEX = ir.IntType(32)
operation: Callable[[Any], Any] = intrinsic


def aligned(shape: tuple[int, ...], dtype: Any = float, make: Any = np.zeros) -> np.ndarray:
    """An array that starts on a cache line. A vector that straddles two takes twice as long."""
    room = make(prod(shape) + LANES, dtype)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


class Code:
    """The place in a compiled function where an operation is being written."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.args, self.kinds = context, builder, args, signature.args

    def pointer(self, kind: Vector) -> Any:
        """Into the first argument, a contiguous array, at the flat index that the second gives."""
        array = self.context.make_array(self.kinds[0])(self.context, self.builder, self.args[0])
        first = self.builder.gep(array.data, [self.args[1]])
        return self.builder.bitcast(first, self.context.get_value_type(kind).as_pointer())

    def vector(self, arg: int, kind: Vector) -> Any:
        """An argument as a vector: a plain number fills every lane."""
        if isinstance(self.kinds[arg], Vector):
            return self.args[arg]
        number = self.context.cast(self.builder, self.args[arg], self.kinds[arg], kind.dtype)
        one = self.builder.insert_element(ir.VectorType(number.type, 1)(None), number, INDEX(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(INDEX, kind.lanes)(None))


def _typed(signature: Any, write: Callable[[Code], Any]) -> Any:
    return signature, lambda *place: write(Code(*place))


def _first_vector(*kinds: Any) -> Any:
    return next((each for each in kinds if isinstance(each, Vector)), None)


def _loading(array: Any, lanes: int, *rest: Any) -> Any:
    kind = Vector(array.dtype, lanes)
    signature = kind(array, types.intp, *rest)
    return _typed(signature, lambda c: c.builder.load(c.pointer(kind), align=4))


@operation
def load(typing: Any, array: Any, at: Any) -> Any:
    """`LANES` numbers of a contiguous array, from a flat index."""
    return _loading(array, LANES)


@operation
def load_as(typing: Any, array: Any, at: Any, width: Any) -> Any:
    """As many numbers as the tuple `width` has: numba compiles anew for each length."""
    return _loading(array, len(width), width)


@operation
def fill(typing: Any, number: Any, width: Any) -> Any:
    kind = Vector(number, len(width))
    return _typed(kind(number, width), lambda c: c.vector(0, kind))


@operation
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def write(c: Code) -> None:
        c.builder.store(c.args[2], c.pointer(lanes), align=4)

    return (
        _typed(types.void(array, types.intp, lanes), write) if lanes.dtype == array.dtype else None
    )


@operation
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`mask` may also be one boolean, or a whole number with a bit for each lane."""
    kind = _first_vector(yes, no)

    def write(c: Code) -> Any:
        choice = c.args[0]
        if isinstance(mask, types.Integer):
            low = c.builder.trunc(choice, ir.IntType(kind.lanes))
            choice = c.builder.bitcast(low, ir.VectorType(ir.IntType(1), kind.lanes))
        return c.builder.select(choice, c.vector(1, kind), c.vector(2, kind))

    return _typed(kind(mask, yes, no), write)


@operation
def bits(typing: Any, mask: Any) -> Any:
    """A whole number with a bit for each lane of a mask."""

    def write(c: Code) -> Any:
        return c.builder.zext(c.builder.bitcast(c.args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return _typed(types.int64(mask), write)


@operation
def fma(typing: Any, first: Any, second: Any, third: Any) -> Any:
    """`first * second + third` for float64, in one instruction where the processor has it."""

    def write(c: Code) -> Any:
        args = [c.vector(arg, first) for arg in range(3)]
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{first.lanes}f64"
        return c.builder.call(get_or_insert_function(c.builder.module, kind, name), args)

    return _typed(first(first, second, third), write)


@operation
def single_bits(typing: Any, x: Any) -> Any:
    """The bits of a plain number in float32."""

    def write(c: Code) -> Any:
        return c.builder.bitcast(c.builder.fptrunc(c.args[0], ir.FloatType()), INDEX)

    return _typed(types.int32(types.float64), write)


def _define(sign: Any, instruction: str) -> None:
    """`instruction` is a method of LLVM's builder, or the sign of a comparison."""
    compares = not instruction[0].isalpha()

    def result(first: Any, second: Any) -> Any:
        kind = _first_vector(first, second)
        return Vector(types.boolean, kind.lanes) if kind and compares else kind

    def write(*place: Any) -> Any:
        c = Code(*place)
        kind = _first_vector(*c.kinds)
        operands = c.vector(0, kind), c.vector(1, kind)
        if not compares:
            name = instruction if kind.dtype in types.real_domain else instruction.lstrip("f")
            return getattr(c.builder, name)(*operands)
        compare = c.builder.fcmp_unordered if instruction == "!=" else c.builder.fcmp_ordered
        compare = compare if kind.dtype in types.real_domain else c.builder.icmp_signed
        return compare(instruction, *operands)

    type_callable(sign)(lambda context: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(sign, *kinds)(write)


_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "and_": "and_"}
for _name, _instruction in (_ARITHMETIC | {"lt": "<", "le": "<=", "ne": "!=", "eq": "=="}).items():
    _define(getattr(operator, _name), _instruction)
