"""Vectors of `LANES` numbers for compiled code, which LLVM maps to any processor's registers.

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
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
INDEX = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """Zeros that start on a cache line. A vector that straddles two takes twice as long."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, LANES))


MASK = Vector(types.boolean)


class Code:
    """The place in a compiled function where an operation is being written."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.args, self.kinds = context, builder, args, signature.args

    def pointer(self, array: int, at: Any, lanes: int = LANES) -> Any:
        """To `lanes` numbers of a contiguous argument, from its flat index `at`."""
        data = self.context.make_array(self.kinds[array])(
            self.context, self.builder, self.args[array]
        ).data
        lane = self.context.get_data_type(self.kinds[array].dtype)
        return self.builder.bitcast(
            self.builder.gep(data, [at]), ir.VectorType(lane, lanes).as_pointer()
        )

    def pick(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INDEX, len(lanes))(lanes))

    def vector(self, arg: int, kind: Vector) -> Any:
        """An argument as a vector: a plain number fills every lane."""
        if isinstance(self.kinds[arg], Vector):
            return self.args[arg]
        number = self.context.cast(self.builder, self.args[arg], self.kinds[arg], kind.dtype)
        one = self.builder.insert_element(ir.VectorType(number.type, 1)(None), number, INDEX(0))
        return self.pick(one, one, [0] * LANES)


def typed(signature: Any, write: Callable[[Code], Any]) -> Any:
    return signature, lambda *place: write(Code(*place))


def _load(typing: Any, array: Any, at: Any) -> Any:
    """From a contiguous array, at a flat index."""
    signature = Vector(array.dtype)(array, types.intp)
    return typed(signature, lambda c: c.builder.load(c.pointer(0, c.args[1]), align=4))


def _store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def write(c: Code) -> None:
        c.builder.store(c.vector(2, Vector(array.dtype)), c.pointer(0, c.args[1]), align=4)

    return typed(types.void(array, types.intp, lanes), write)


def _where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`mask` may be one boolean, or a whole number with a bit for each lane."""
    kind = next((each for each in (yes, no) if isinstance(each, Vector)), Vector(yes))

    def write(c: Code) -> Any:
        choice = c.args[0]
        if isinstance(mask, types.Integer):
            low = c.builder.trunc(choice, ir.IntType(LANES))
            choice = c.builder.bitcast(low, ir.VectorType(ir.IntType(1), LANES))
        return c.builder.select(choice, c.vector(1, kind), c.vector(2, kind))

    return typed(kind(mask, yes, no), write)


def _bits(typing: Any, mask: Any) -> Any:
    """A whole number with a bit for each lane of a mask."""

    def write(c: Code) -> Any:
        return c.builder.zext(c.builder.bitcast(c.args[0], ir.IntType(LANES)), ir.IntType(64))

    return typed(types.int64(mask), write)


def _total(typing: Any, lanes: Any) -> Any:
    def write(c: Code) -> Any:
        sums, count = c.args[0], LANES
        while count := count // 2:
            halves = (c.pick(sums, sums, list(range(at, at + count))) for at in (0, count))
            sums = c.builder.fadd(*halves)
        return c.builder.extract_element(sums, INDEX(0))

    return typed(lanes.dtype(lanes), write)


def _single_bits(typing: Any, x: Any) -> Any:
    """The bits of a plain number in float32."""

    def write(c: Code) -> Any:
        return c.builder.bitcast(c.builder.fptrunc(c.args[0], ir.FloatType()), INDEX)

    return typed(types.int32(types.float64), write)


single_bits: Any = intrinsic(_single_bits)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
where: Any = intrinsic(_where)
bits: Any = intrinsic(_bits)
total: Any = intrinsic(_total)


def _define(operation: Any, instruction: str) -> None:
    """`instruction` is a method of LLVM's builder, or the sign of a comparison."""
    compares = not instruction[0].isalpha()

    def kind_of(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, Vector)), None)

    def result(first: Any, second: Any) -> Any:
        return kind_of(first, second) and (MASK if compares else kind_of(first, second))

    def write(*place: Any) -> Any:
        c = Code(*place)
        kind = kind_of(*c.kinds)
        operands = c.vector(0, kind), c.vector(1, kind)
        if not compares:
            return getattr(c.builder, instruction)(*operands)
        compare = (
            c.builder.fcmp_ordered if kind.dtype in types.real_domain else c.builder.icmp_signed
        )
        return compare(instruction, *operands)

    type_callable(operation)(lambda context: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *kinds)(write)


_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "and_": "and_"}
for _name, _instruction in (_ARITHMETIC | {"lt": "<", "le": "<=", "gt": ">", "eq": "=="}).items():
    _define(getattr(operator, _name), _instruction)
