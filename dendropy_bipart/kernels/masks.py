"""Comparing and choosing, lane by lane."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from .simd import _INT64, _constant, _elementwise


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
