"""Vectors for kernels, as generic LLVM types that compile on any processor.

A vector's width must be known at compile time, so functions take it from the length of a
tuple: `load(array, at, lanes(16))`. Vectors support + - * with each other and with scalars.
Positions count elements from the start of a C-contiguous array, whatever its shape.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = tuple[int, ...]
CACHE_LINE = 64
_I32 = ir.IntType(32)


def lanes(width: int) -> Lanes:
    """The token that tells a kernel how wide its vectors are."""
    return (0,) * width


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def instruction(define: Callable[..., Any]) -> Any:
    """An intrinsic whose arguments are never specialised on their literal values."""
    return intrinsic(prefer_literal=False)(define)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """A pointer into the array that is the first argument, at the position that is the second."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    at = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), pointee.as_pointer())


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_I32, len(order)), order)
    )


def broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), _I32(0))
    return shuffle(builder, first, blank, [0] * vector.width)


def _define_arithmetic(operators: tuple[Any, Any], opcode: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: next((v for v in (left, right) if isinstance(v, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return getattr(builder, opcode)(*operands, flags=["contract"])

    for symbol in operators:
        type_callable(symbol)(typer)
        for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(symbol, *kinds)(lower)


_define_arithmetic((operator.add, operator.iadd), "fadd")
_define_arithmetic((operator.sub, operator.isub), "fsub")
_define_arithmetic((operator.mul, operator.imul), "fmul")


@instruction
def zeros(_: Any, array: Any, width: Any) -> Any:
    """A vector of zeros of `array`'s element type."""
    vector = Vector(array.dtype, len(width))
    return vector(array, width), lambda context, *_: ir.Constant(
        context.get_value_type(vector), None
    )


@instruction
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    vector = Vector(array.dtype, len(width))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, context.get_value_type(vector))
        return builder.load(address, align=4)

    return vector(array, at, width), lower


@instruction
def widened(_: Any, vector: Any) -> Any:
    """float32 lanes as float64."""
    wide = Vector(types.float64, vector.width)
    return wide(vector), lambda context, builder, _, args: builder.fpext(
        args[0], context.get_value_type(wide)
    )


@instruction
def peek(_: Any, array: Any, at: Any) -> Any:
    """One element, without the test for a negative index that `array[at]` makes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, args, element))

    return array.dtype(array, at), lower


@instruction
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, at, vector), lower


@instruction
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for a cache line ahead of its use. A position outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.void(array, at), lower


@instruction
def below(_: Any, vectors: Any, bounds: Any) -> Any:
    """A bit for each lane of one or two vectors, set where it is less than its vector's bound.

    The bounds are a tuple too, of scalars or of vectors.
    """
    vector = vectors[0]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, limits = (cgutils.unpack_tuple(builder, arg) for arg in args)
        masks = [
            builder.fcmp_ordered("<", value, broadcast(context, builder, limit, kind, vector))
            for value, limit, kind in zip(values, limits, bounds, strict=True)
        ]
        mask = masks[0]
        if len(masks) == 2:
            mask = shuffle(builder, mask, masks[1], [*range(2 * vector.width)])
        bits = builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))
        # An empty instruction hides where the bits came from, or LLVM rebuilds them one by one.
        return builder.asm(ir.FunctionType(bits.type, [bits.type]), "", "=r,0", [bits], False)

    return types.int64(vectors, bounds), lower


@instruction
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@instruction
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """The lanes moved up by one, with the last lane of `before` (or that scalar) first."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = broadcast(context, builder, args[0], before, vector)
        return shuffle(builder, first, args[1], [*range(vector.width - 1, 2 * vector.width - 1)])

    return vector(before, vector), lower


@instruction
def where_below(_: Any, value: Any, bounds: Any, then: Any, otherwise: Any) -> Any:
    """By lane, `then if value < bounds else otherwise`. The first and last may be scalars."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered(
            "<", broadcast(context, builder, args[0], value, bounds), args[1]
        )
        return builder.select(less, args[2], broadcast(context, builder, args[3], otherwise, then))

    return then(value, bounds, then, otherwise), lower


def fold(builder: Any, vector: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Combine a vector's halves, again and again, down to one lane."""
    width = vector.type.count
    while width := width // 2:
        halves = (shuffle(builder, vector, vector, [*range(a, a + width)]) for a in (0, width))
        vector = combine(builder, *halves)
    return builder.extract_element(vector, _I32(0))


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        return vector.dtype(vector), lambda _, builder, __, args: fold(builder, args[0], combine)

    return instruction(reduce)


smallest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))
