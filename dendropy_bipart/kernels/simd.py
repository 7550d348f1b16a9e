"""Vectors of doubles as values inside Numba kernels.

LLVM maps a vector of any width onto the registers that the processor has. Writing the vectors out
gives SIMD code without `fastmath`, so every rounding stays where the source puts it. The arithmetic
operators and the other functions of single lanes take vectors and plain doubles alike.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Vector = Any
"""What a vector is called in annotations; it has no Python counterpart."""

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_DOUBLE, vector.width))


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def _elementwise(emit: Callable[..., Any], *operands: Any) -> Any:
    """Type an operation on doubles or vectors, repeating a double across the lanes where they mix."""
    result = next((operand for operand in operands if isinstance(operand, _VectorType)), types.float64)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def widen(value: Any, kind: Any) -> Any:
            if kind == result:
                return value
            value = context.cast(builder, value, kind, types.float64)
            if result == types.float64:
                return value
            single = builder.insert_element(ir.Constant(ir.VectorType(_DOUBLE, 1), None), value, _INT32(0))
            return _shuffle(builder, single, [0] * result.width)

        return emit(builder, *map(widen, values, signature.args))

    return result(*operands), codegen


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    @intrinsic
    def apply(context: Any, left: Any, right: Any) -> Any:
        return _elementwise(lambda builder, *values: getattr(builder, instruction)(*values), left, right)

    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, _VectorType) or isinstance(right, _VectorType) else None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


def _constant(like: Any, element: Any, value: float) -> Any:
    if isinstance(like.type, ir.VectorType):
        return ir.Constant(ir.VectorType(element, like.type.count), [value] * like.type.count)
    return ir.Constant(element, value)


@intrinsic
def fma(context: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once."""

    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.fma.v{kind.count}f64" if isinstance(kind, ir.VectorType) else "llvm.fma.f64"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return builder.call(function, values)

    return _elementwise(emit, left, right, addend)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def maximum(context: Any, left: Any, right: Any) -> Any:
    return _elementwise(_larger, left, right)


@intrinsic
def exceeds(context: Any, left: Any, right: Any) -> Any:
    """1 where `left` is the greater, and else 0."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered(">", left, right), left.type)

    return _elementwise(emit, left, right)


@intrinsic
def where_bit(context: Any, words: Any, bit: Any, if_set: Any, if_clear: Any) -> Any:
    """Choose by one bit, counted modulo 64, of the words that were loaded as the doubles `words`."""
    if not isinstance(bit, types.Integer):
        return None

    def emit(builder: Any, words: Any, bit: Any, if_set: Any, if_clear: Any) -> Any:
        one = _constant(words, _INT64, 1)
        shift = builder.and_(builder.fptosi(bit, one.type), _constant(words, _INT64, 63))
        masked = builder.and_(builder.bitcast(words, one.type), builder.shl(one, shift))
        return builder.select(
            builder.icmp_unsigned("!=", masked, _constant(words, _INT64, 0)), if_set, if_clear
        )

    return _elementwise(emit, words, bit, if_set, if_clear)


@intrinsic
def minimum(context: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), left, right)

    return _elementwise(emit, left, right)


@intrinsic
def exponent_of(context: Any, value: Any) -> Any:
    """floor(log2(value)) of a positive, normal number, as a double."""

    def emit(builder: Any, value: Any) -> Any:
        shift = _constant(value, _INT64, 52)
        biased = builder.lshr(builder.bitcast(value, shift.type), shift)
        # Placed in the low bits of 2^52, an integer becomes a double without a conversion.
        placed = builder.or_(biased, _constant(value, _INT64, 0x4330000000000000))
        return builder.fsub(builder.bitcast(placed, value.type), _constant(value, _DOUBLE, 2.0**52 + 1023))

    return _elementwise(emit, value)


@intrinsic
def mantissa_of(context: Any, value: Any) -> Any:
    """A positive, normal number scaled by a power of two into [1, 2)."""

    def emit(builder: Any, value: Any) -> Any:
        mask = _constant(value, _INT64, 2**52 - 1)
        fraction = builder.and_(builder.bitcast(value, mask.type), mask)
        return builder.bitcast(builder.or_(fraction, _constant(value, _INT64, 1023 << 52)), value.type)

    return _elementwise(emit, value)


@intrinsic
def power_of_two(context: Any, exponent: Any) -> Any:
    """2^exponent for a whole exponent up to 1023; zero below -1022."""

    def emit(builder: Any, exponent: Any) -> Any:
        floored = _larger(builder, exponent, _constant(exponent, _DOUBLE, -1023.0))
        placed = builder.fadd(floored, _constant(exponent, _DOUBLE, 2.0**52 + 1023))
        shift = _constant(exponent, _INT64, 52)
        return builder.bitcast(builder.shl(builder.bitcast(placed, shift.type), shift), exponent.type)

    return _elementwise(emit, exponent)


@intrinsic
def halves(context: Any, vector: Any) -> Any:
    """The lower and upper half of a vector; the halves of two lanes are plain doubles."""
    half = vector.width // 2
    result = types.UniTuple(_VectorType(half) if half > 1 else types.float64, 2)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if half == 1:
            parts = [builder.extract_element(values[0], _INT32(lane)) for lane in (0, 1)]
        else:
            parts = [_shuffle(builder, values[0], list(range(start, start + half))) for start in (0, half)]
        return context.make_tuple(builder, result, parts)

    return result(vector), codegen


@intrinsic
def joined(context: Any, lower: Any, upper: Any) -> Any:
    """The vector whose halves these are."""
    picks = ir.Constant(ir.VectorType(_INT32, 2 * lower.width), list(range(2 * lower.width)))

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.shuffle_vector(*values, picks)

    return _VectorType(2 * lower.width)(lower, upper), codegen


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    first = builder.gep(data, [builder.mul(row, _INT64(width))])
    return builder.bitcast(first, ir.VectorType(_DOUBLE, width).as_pointer())


def _holds_doubles(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == types.float64


@intrinsic(prefer_literal=True)
def load(context: Any, array: Any, row: Any, width: Any) -> Any:
    """Row `row` of a contiguous array, taken as rows of the constant `width`. Bounds are not checked."""
    if not (_holds_doubles(array) and isinstance(width, types.IntegerLiteral)):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, width.literal_value)
        return builder.load(address, align=8)

    return _VectorType(width.literal_value)(array, row, width), codegen


@intrinsic
def store(context: Any, array: Any, row: Any, vector: Any) -> Any:
    """Overwrite the row that `load` would read."""
    if not _holds_doubles(array):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector.width), align=8)
        return context.get_dummy_value()

    return types.none(array, row, vector), codegen


@intrinsic(prefer_literal=True)
def filled(context: Any, value: Any, width: Any) -> Any:
    """A vector of the constant `width` with `value` in every lane."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    result = _VectorType(width.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = builder.insert_element(ir.Constant(ir.VectorType(_DOUBLE, 1), None), values[0], _INT32(0))
        return _shuffle(builder, single, [0] * result.width)

    return result(types.float64, width), codegen


@intrinsic(prefer_literal=True)
def prefetch(context: Any, array: Any, row: Any, width: Any) -> Any:
    """Start bringing the row that `load` would read into the second-level cache."""
    if not (_holds_doubles(array) and isinstance(width, types.IntegerLiteral)):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.bitcast(
            _address(context, builder, signature, values, width.literal_value), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, 8 * width.literal_value, 64):
            builder.call(function, [builder.gep(first, [_INT64(offset)]), _INT32(0), _INT32(2), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, row, width), codegen
