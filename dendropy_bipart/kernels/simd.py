"""Vectors of doubles, or of singles, as values inside Numba kernels.

LLVM maps a vector of any width onto the registers that the processor has. Writing the vectors out
gives SIMD code without `fastmath`, so every rounding stays where the source puts it. The arithmetic
operators and the other functions of single lanes take vectors and plain doubles alike. A plain number takes the
precision of the vector that it meets, and a vector of singles becomes one of doubles where it meets one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Vector = Any
"""What a vector is called in annotations; it has no Python counterpart."""

_SINGLE, _DOUBLE, _INT32, _INT64 = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self, width: int, lane: Any = types.float64) -> None:
        self.width, self.lane = width, lane
        super().__init__(name=f"Vector{width}x{lane.bitwidth}")

    @property
    def code(self) -> Any:
        return ir.VectorType(_DOUBLE if self.lane == types.float64 else _SINGLE, self.width)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.code)


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def _convert(context: Any, builder: Any, value: Any, kind: Any, result: Any) -> Any:
    """To another precision, or from a plain number to a vector with it in every lane."""
    if not isinstance(result, _VectorType):
        return context.cast(builder, value, kind, result)
    if isinstance(kind, _VectorType):
        change = builder.fpext if result.lane == types.float64 else builder.fptrunc
        return value if kind == result else change(value, result.code)
    blank = ir.Constant(ir.VectorType(result.code.element, 1), None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, result.lane), _INT32(0))
    return _shuffle(builder, first, [0] * result.width)


def _converter(given: Any, result: _VectorType) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], signature.args[0], result)

    return result(*given), codegen


@intrinsic
def doubled(context: Any, vector: Any) -> Any:
    return _converter([vector], _VectorType(vector.width))


@intrinsic
def singled(context: Any, vector: Any) -> Any:
    return _converter([vector], _VectorType(vector.width, types.float32))


def _elementwise(emit: Callable[..., Any], *operands: Any) -> Any:
    """Type an operation on plain numbers or vectors."""
    vectors = (operand for operand in operands if isinstance(operand, _VectorType))
    result = max(vectors, key=lambda vector: vector.lane.bitwidth, default=types.float64)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, result) for pair in pairs))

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


def _format_of(value: Any) -> tuple[Any, Any, int, int]:
    """The type of a lane and of its bits, the length of its fraction, and the bias of its exponent."""
    single = getattr(value.type, "element", value.type) == _SINGLE
    return (_SINGLE, _INT32, 23, 127) if single else (_DOUBLE, _INT64, 52, 1023)


def _call(name: str, builder: Any, *values: Any) -> Any:
    kind = values[0].type
    lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
    name = f"llvm.{name}.{lanes}f{_format_of(values[0])[1].width}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * len(values)), name
    )
    return builder.call(function, values)


@intrinsic
def fma(context: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once."""
    return _elementwise(partial(_call, "fma"), left, right, addend)


@intrinsic
def nearest_whole(context: Any, value: Any) -> Any:
    return _elementwise(partial(_call, "rint"), value)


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
def count_below(context: Any, vector: Any, bound: Any) -> Any:
    """How many lanes are less than a plain number."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_below = builder.fcmp_ordered("<", values[0], _convert(context, builder, values[1], bound, vector))
        return builder.ctpop(builder.zext(builder.bitcast(is_below, ir.IntType(vector.width)), _INT64))

    return types.int64(vector, bound), codegen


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
    """floor(log2(value)) of a positive, normal number, in the same precision."""

    def emit(builder: Any, value: Any) -> Any:
        lane, bits, length, bias = _format_of(value)
        shift = _constant(value, bits, length)
        biased = builder.lshr(builder.bitcast(value, shift.type), shift)
        # Placed in the low bits of 2^length, an integer becomes a float without a conversion.
        placed = builder.or_(biased, _constant(value, bits, bias + length << length))
        return builder.fsub(builder.bitcast(placed, value.type), _constant(value, lane, 2.0**length + bias))

    return _elementwise(emit, value)


@intrinsic
def mantissa_of(context: Any, value: Any) -> Any:
    """A positive, normal double scaled by a power of two into [1, 2)."""

    def emit(builder: Any, value: Any) -> Any:
        mask = _constant(value, _INT64, 2**52 - 1)
        fraction = builder.and_(builder.bitcast(value, mask.type), mask)
        return builder.bitcast(builder.or_(fraction, _constant(value, _INT64, 1023 << 52)), value.type)

    return _elementwise(emit, value)


@intrinsic
def power_of_two(context: Any, exponent: Any) -> Any:
    """2^exponent for a whole exponent up to 1023; zero below -1022. For singles those are 127 and -126."""

    def emit(builder: Any, exponent: Any) -> Any:
        lane, bits, length, bias = _format_of(exponent)
        floored = _larger(builder, exponent, _constant(exponent, lane, -float(bias)))
        placed = builder.fadd(floored, _constant(exponent, lane, 2.0**length + bias))
        shift = _constant(exponent, bits, length)
        return builder.bitcast(builder.shl(builder.bitcast(placed, shift.type), shift), exponent.type)

    return _elementwise(emit, exponent)


@intrinsic
def halves(context: Any, vector: Any) -> Any:
    """The lower and upper half of a vector; the halves of two lanes are plain numbers."""
    half = vector.width // 2
    result = types.UniTuple(_VectorType(half, vector.lane) if half > 1 else vector.lane, 2)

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

    return _VectorType(2 * lower.width, lower.lane)(lower, upper), codegen


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    first = builder.gep(data, [builder.mul(row, _INT64(width))])
    return builder.bitcast(first, _VectorType(width, signature.args[0].dtype).code.as_pointer())


def _holds_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and isinstance(array.dtype, types.Float)


@intrinsic(prefer_literal=True)
def load(context: Any, array: Any, row: Any, width: Any) -> Any:
    """Row `row` of a contiguous array, taken as rows of the constant `width`. Bounds are not checked."""
    if not (_holds_floats(array) and isinstance(width, types.IntegerLiteral)):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, width.literal_value)
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return _VectorType(width.literal_value, array.dtype)(array, row, width), codegen


@intrinsic
def gather(context: Any, array: Any, positions: Any) -> Any:
    """The entries of a contiguous array at a vector of whole numbers. Bounds are not checked."""
    if not _holds_floats(array):
        return None
    result = _VectorType(positions.width, array.dtype)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, vector = context.make_array(array)(context, builder, values[0]).data, result.code(None)
        whole = builder.fptosi(values[1], ir.VectorType(_INT32, result.width))
        for lane in map(_INT32, range(result.width)):
            entry = builder.load(builder.gep(data, [builder.extract_element(whole, lane)]))
            vector = builder.insert_element(vector, entry, lane)
        return vector

    return result(array, positions), codegen


@intrinsic
def store(context: Any, array: Any, row: Any, vector: Any) -> Any:
    """Overwrite the row that `load` would read, in the precision of the array."""
    if not _holds_floats(array):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = _convert(context, builder, values[2], vector, _VectorType(vector.width, array.dtype))
        address = _address(context, builder, signature, values, vector.width)
        builder.store(stored, address, align=array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, row, vector), codegen


@intrinsic(prefer_literal=True)
def filled(context: Any, value: Any, width: Any) -> Any:
    """A vector of the constant `width` with `value` in every lane."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    return _converter([types.float64, width], _VectorType(width.literal_value))


@intrinsic(prefer_literal=True)
def prefetch(context: Any, array: Any, row: Any, width: Any) -> Any:
    """Start bringing the row that `load` would read into the second-level cache."""
    if not (_holds_floats(array) and isinstance(width, types.IntegerLiteral)):
        return None

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.bitcast(
            _address(context, builder, signature, values, width.literal_value), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, array.dtype.bitwidth // 8 * width.literal_value, 64):
            builder.call(function, [builder.gep(first, [_INT64(offset)]), _INT32(0), _INT32(2), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, row, width), codegen
