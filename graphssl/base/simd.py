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


def _instruction(define: Callable[..., Any]) -> Any:
    """An intrinsic whose arguments are never specialised on their literal values."""
    return intrinsic(prefer_literal=False)(define)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """A pointer into the array that is the first argument, at the position that is the second."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    at = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), pointee.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_I32, len(order)), order)
    )


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), _I32(0))
    return _shuffle(builder, first, blank, [0] * vector.width)


def _define_arithmetic(operators: tuple[Any, Any], instruction: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: next((v for v in (left, right) if isinstance(v, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            _broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for symbol in operators:
        type_callable(symbol)(typer)
        for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(symbol, *kinds)(lower)


_define_arithmetic((operator.add, operator.iadd), "fadd")
_define_arithmetic((operator.sub, operator.isub), "fsub")
_define_arithmetic((operator.mul, operator.imul), "fmul")


@_instruction
def zeros(_: Any, array: Any, width: Any) -> Any:
    """A vector of zeros of `array`'s element type."""
    vector = Vector(array.dtype, len(width))
    return vector(array, width), lambda context, *_: ir.Constant(
        context.get_value_type(vector), None
    )


@_instruction
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    vector = Vector(array.dtype, len(width))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, context.get_value_type(vector))
        return builder.load(address, align=4)

    return vector(array, at, width), lower


@_instruction
def peek(_: Any, array: Any, at: Any) -> Any:
    """One element, without the test for a negative index that `array[at]` makes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, args, element))

    return array.dtype(array, at), lower


@_instruction
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, at, vector), lower


@_instruction
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for a cache line ahead of its use. A position outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.void(array, at), lower


@_instruction
def below(_: Any, vectors: Any, bounds: Any) -> Any:
    """A bit for each lane of one or two vectors, set where it is less than its vector's bound.

    The bounds are a tuple too, of scalars or of vectors.
    """
    vector = vectors[0]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, limits = (cgutils.unpack_tuple(builder, arg) for arg in args)
        masks = [
            builder.fcmp_ordered("<", value, _broadcast(context, builder, limit, kind, vector))
            for value, limit, kind in zip(values, limits, bounds, strict=True)
        ]
        mask = masks[0]
        if len(masks) == 2:
            mask = _shuffle(builder, mask, masks[1], [*range(2 * vector.width)])
        bits = builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))
        # An empty instruction hides where the bits came from, or LLVM rebuilds them one by one.
        return builder.asm(ir.FunctionType(bits.type, [bits.type]), "", "=r,0", [bits], False)

    return types.int64(vectors, bounds), lower


@_instruction
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@_instruction
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """The lanes moved up by one, with the last lane of `before` (or that scalar) first."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _broadcast(context, builder, args[0], before, vector)
        return _shuffle(builder, first, args[1], [*range(vector.width - 1, 2 * vector.width - 1)])

    return vector(before, vector), lower


@_instruction
def where_below(_: Any, value: Any, bounds: Any, then: Any, otherwise: Any) -> Any:
    """By lane, `then if value < bounds else otherwise`. The first and last may be scalars."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered(
            "<", _broadcast(context, builder, args[0], value, bounds), args[1]
        )
        return builder.select(less, args[2], _broadcast(context, builder, args[3], otherwise, then))

    return then(value, bounds, then, otherwise), lower


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """An instruction that folds a vector in halves down to one lane."""

    def reduce(_: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            rest, width = args[0], vector.width
            while width := width // 2:
                halves = (_shuffle(builder, rest, rest, [*range(a, a + width)]) for a in (0, width))
                rest = combine(builder, *halves)
            return builder.extract_element(rest, _I32(0))

        return vector.dtype(vector), lower

    return _instruction(reduce)


smallest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))


def _add_square(builder: Any, total: Any, stored: Any, query: Any) -> Any:
    gap = builder.fsub(stored, query)
    return builder.fadd(total, builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])


def _add_pair_products(builder: Any, total: Any, stored: Any, query: Any) -> Any:
    """Multiply the two int16 in each lane and add both, which LLVM makes one instruction."""
    n = 2 * total.type.count
    halves = (builder.bitcast(v, ir.VectorType(ir.IntType(16), n)) for v in (stored, query))
    products = builder.mul(*(builder.sext(v, ir.VectorType(_I32, n)) for v in halves))
    even, odd = (_shuffle(builder, products, products, [*range(at, n, 2)]) for at in (0, 1))
    return builder.add(total, builder.add(even, odd))


def _forbid_unrolling(builder: Any, back_edge: Any) -> None:
    module = builder.module
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    loop.__class__ = type("LoopID", (ir.MDValue,), {"__hash__": object.__hash__})  # it holds itself
    back_edge.set_metadata("llvm.loop", loop)


@_instruction
def squared_distances(_: Any, Q: Any, queries: Any, panels: Any, panel: Any, width: Any) -> Any:
    """For a tuple of rows of Q, one vector each of squared distances to a panel's lanes.

    A float32 element is a column. An int32 element holds two int16 columns, and the last of a
    row holds half its squared norm. The sums stay in registers, which is why the loop is built
    here: once LLVM unrolls it, they spill, at twice the cost.
    """
    stored_kind, result = Vector(Q.dtype, len(width)), Vector(types.float32, len(width))
    coded = Q.dtype == types.int32

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.get_value_type(stored_kind)
        rows = context.make_array(Q)(context, builder, args[0])
        n_columns = builder.extract_value(rows.shape, 1)
        at = context.cast(builder, args[3], panel, types.intp)
        base = builder.bitcast(
            context.make_array(panels)(context, builder, args[2]).data, whole.as_pointer()
        )
        base = builder.gep(base, [builder.mul(at, n_columns)])
        starts = [
            builder.gep(
                rows.data, [builder.mul(context.cast(builder, q, kind, types.intp), n_columns)]
            )
            for q, kind in zip(cgutils.unpack_tuple(builder, args[1]), queries, strict=True)
        ]

        def column_of(column: Any) -> tuple[Any, list[Any]]:
            values = [builder.load(builder.gep(start, [column])) for start in starts]
            spread = [_broadcast(context, builder, v, Q.dtype, stored_kind) for v in values]
            return builder.load(builder.gep(base, [column]), align=4), spread

        totals = [cgutils.alloca_once_value(builder, ir.Constant(whole, None)) for _ in starts]
        last = builder.sub(n_columns, n_columns.type(int(coded)))
        add = _add_pair_products if coded else _add_square
        with cgutils.for_range(builder, last) as loop:
            stored, spread = column_of(loop.index)
            for total, query in zip(totals, spread, strict=True):
                builder.store(add(builder, builder.load(total), stored, query), total)
            body = builder.block
        _forbid_unrolling(builder, body.terminator)
        sums = [builder.load(total) for total in totals]
        if coded:
            stored, spread = column_of(last)
            halves = [
                builder.sub(builder.add(stored, q), s) for q, s in zip(spread, sums, strict=True)
            ]
            halves = [builder.sitofp(half, context.get_value_type(result)) for half in halves]
            sums = [builder.fadd(half, half) for half in halves]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(result, len(queries))(Q, queries, panels, panel, width), lower
