"""Squared distances as instructions for kernels, in generic LLVM that compiles on any processor.

An element of a row is four bytes, and its type says what they hold:

    float32   one column
    int32     two 16-bit columns
    uint32    four 7-bit columns, a byte each

The last element of an integer row is half its squared norm, so that a distance needs only a dot
product. For bytes, all is modulo 2¹⁶, and the norm's higher bits are added to the result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from graphssl.base.simd import Vector, broadcast, fold, instruction, shuffle

_I8, _I16, _I32 = (ir.IntType(bits) for bits in (8, 16, 32))
_ROW_LANES = 8


class _Arithmetic(NamedTuple):
    accumulate: Callable[..., Any]  # (builder, total, a, b), on vectors of elements
    finish: Callable[..., Any]  # (builder, total, a's last element, b's last), to float32
    add: Callable[..., Any]  # (builder, total, total)
    has_norm: bool


def _as_lanes(builder: Any, vector: Any, lane: ir.IntType) -> Any:
    count = vector.type.count * vector.type.element.width // lane.width
    return builder.bitcast(vector, ir.VectorType(lane, count))


def _all(like: Any, value: int) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    """a₀b₀ + a₁b₁, a₂b₂ + a₃b₃, …: the shape that LLVM turns into one instruction."""
    products, n = builder.mul(a, b), a.type.count
    return builder.add(*(shuffle(builder, products, products, [*range(at, n, 2)]) for at in (0, 1)))


def _accumulate_floats(builder: Any, total: Any, a: Any, b: Any) -> Any:
    gap = builder.fsub(a, b)
    return builder.fadd(total, builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])


def _accumulate_shorts(builder: Any, total: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(_I32, 2 * total.type.count)
    a, b = (builder.sext(_as_lanes(builder, vector, _I16), wide) for vector in (a, b))
    return builder.add(total, _pair_products(builder, a, b))


def _accumulate_bytes(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Two 16-bit sums to an element. The signs and the clamp change nothing but the speed."""
    wide, n = ir.VectorType(_I32, 2 * total.type.count), 4 * total.type.count
    a, b = _as_lanes(builder, a, _I8), _as_lanes(builder, b, _I8)
    even, odd = (
        builder.mul(
            builder.zext(shuffle(builder, a, a, [*range(at, n, 2)]), wide),
            builder.sext(shuffle(builder, b, b, [*range(at, n, 2)]), wide),
        )
        for at in (0, 1)
    )
    sums = builder.add(even, odd)
    for test, bound in (">", _all(sums, -(1 << 15))), ("<", _all(sums, (1 << 15) - 1)):
        sums = builder.select(builder.icmp_signed(test, sums, bound), sums, bound)
    return _add_halves(builder, total, builder.trunc(sums, ir.VectorType(_I16, n // 2)))


def _add_halves(builder: Any, total: Any, more: Any) -> Any:
    sums = builder.add(_as_lanes(builder, total, _I16), _as_lanes(builder, more, _I16))
    return builder.bitcast(sums, total.type)


def _doubled(builder: Any, halves: Any) -> Any:
    floats = builder.sitofp(halves, ir.VectorType(ir.FloatType(), halves.type.count))
    return builder.fadd(floats, floats)


def _finish_shorts(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return _doubled(builder, builder.sub(builder.add(a, b), total))


def _finish_bytes(builder: Any, total: Any, a: Any, b: Any) -> Any:
    dots = builder.add(total, builder.lshr(total, _all(total, 16)))
    low = builder.and_(builder.sub(builder.add(a, b), dots), _all(total, 0xFFFF))
    return _doubled(builder, builder.or_(low, builder.and_(a, _all(total, -1 << 16))))


_ARITHMETIC = {
    types.float32: _Arithmetic(
        _accumulate_floats, lambda _, total, *__: total, ir.IRBuilder.fadd, False
    ),
    types.int32: _Arithmetic(_accumulate_shorts, _finish_shorts, ir.IRBuilder.add, True),
    types.uint32: _Arithmetic(_accumulate_bytes, _finish_bytes, _add_halves, True),
}


def _forbid_unrolling(builder: Any, back_edge: Any) -> None:
    module = builder.module
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    loop.__class__ = type("LoopID", (ir.MDValue,), {"__hash__": object.__hash__})  # it holds itself
    back_edge.set_metadata("llvm.loop", loop)


def _row_starts(context: Any, builder: Any, kinds: Any, args: Any) -> tuple[list[Any], Any]:
    """For a matrix and a tuple of its rows: a pointer to each, and the elements in a row."""
    matrix = context.make_array(kinds[0])(context, builder, args[0])
    width = builder.extract_value(matrix.shape, 1)
    rows = zip(cgutils.unpack_tuple(builder, args[1]), kinds[1], strict=True)
    firsts = [builder.mul(context.cast(builder, *row, types.intp), width) for row in rows]
    return [builder.gep(matrix.data, [first]) for first in firsts], width


@instruction
def squared_distances(_: Any, Q: Any, queries: Any, panels: Any, panel: Any, width: Any) -> Any:
    """For a tuple of rows of Q, one vector each of squared distances to a panel's lanes.

    The sums stay in registers, which is why the loop is built here: once LLVM unrolls it, they
    spill, at twice the cost.
    """
    kind, how = Vector(Q.dtype, len(width)), _ARITHMETIC[Q.dtype]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.get_value_type(kind)
        starts, n_elements = _row_starts(context, builder, signature.args, args)
        at = context.cast(builder, args[3], panel, types.intp)
        data = context.make_array(panels)(context, builder, args[2]).data
        base = builder.gep(builder.bitcast(data, whole.as_pointer()), [builder.mul(at, n_elements)])

        def element(place: Any) -> tuple[Any, list[Any]]:
            values = [builder.load(builder.gep(start, [place])) for start in starts]
            spread = [broadcast(context, builder, value, Q.dtype, kind) for value in values]
            return builder.load(builder.gep(base, [place]), align=4), spread

        totals = [cgutils.alloca_once_value(builder, ir.Constant(whole, None)) for _ in starts]
        last = builder.sub(n_elements, n_elements.type(1))
        with cgutils.for_range(builder, last if how.has_norm else n_elements) as loop:
            stored, spread = element(loop.index)
            for total, query in zip(totals, spread, strict=True):
                builder.store(how.accumulate(builder, builder.load(total), stored, query), total)
            body = builder.block
        _forbid_unrolling(builder, body.terminator)
        stored, spread = element(last)
        squares = [
            how.finish(builder, builder.load(total), stored, query)
            for total, query in zip(totals, spread, strict=True)
        ]
        return context.make_tuple(builder, signature.return_type, squares)

    result = types.UniTuple(Vector(types.float32, len(width)), len(queries))
    return result(Q, queries, panels, panel, width), lower


@instruction
def squared_distance(_: Any, X: Any, pair: Any) -> Any:
    """Between a pair of rows of X."""
    kind, how = Vector(X.dtype, _ROW_LANES), _ARITHMETIC[X.dtype]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, one = context.get_value_type(kind), Vector(X.dtype, 1)
        starts, n_elements = _row_starts(context, builder, signature.args, args)
        last = builder.sub(n_elements, n_elements.type(1))
        end = last if how.has_norm else n_elements
        tail = builder.and_(end, end.type(-_ROW_LANES))

        def add_up(total: Any, first: Any, stop: Any, count: int) -> Any:
            part = ir.VectorType(whole.element, count)
            cell = cgutils.alloca_once_value(builder, total)
            with cgutils.for_range_slice(builder, first, stop, stop.type(count)) as (at, _):
                places = (builder.bitcast(builder.gep(s, [at]), part.as_pointer()) for s in starts)
                a, b = (builder.load(place, align=4) for place in places)
                a, b = (_widened(builder, vector) for vector in (a, b))
                builder.store(how.accumulate(builder, builder.load(cell), a, b), cell)
                body = builder.block
            _forbid_unrolling(builder, body.terminator)
            return builder.load(cell)

        total = add_up(ir.Constant(whole, None), end.type(0), tail, _ROW_LANES)
        scalars = [fold(builder, add_up(total, tail, end, 1), how.add)]
        scalars += [builder.load(builder.gep(start, [last])) for start in starts]
        singles = (broadcast(context, builder, value, X.dtype, one) for value in scalars)
        return builder.extract_element(how.finish(builder, *singles), _I32(0))

    return types.float32(X, pair), lower


def _widened(builder: Any, vector: Any) -> Any:
    """With zeros up to a whole vector."""
    count = vector.type.count
    order = [min(lane, count) for lane in range(_ROW_LANES)]
    return shuffle(builder, vector, ir.Constant(vector.type, None), order)
