"""A set of cells, held as a mask, against single cells and vectors of them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INT64 = ir.IntType(64)


@intrinsic
def without_highest(context: Any, mask: Any) -> Any:
    """The mask less its highest bit; 0 stays 0."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = builder.ctlz(builder.or_(values[0], _INT64(1)), ir.IntType(1)(1))
        return builder.and_(values[0], builder.lshr(_INT64(2**63 - 1), zeros))

    return types.int64(types.int64), codegen


@intrinsic
def where_held(context: Any, mask: Any, bits: Any, held: Any, other: Any) -> Any:
    """In each lane, `held` if the mask has the lane's bit, and else `other`. Both are plain or both wide.

    `bits` is a vector loaded from whole numbers that are viewed as doubles.
    """
    words = ir.VectorType(_INT64, bits.width)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = builder.insert_element(words(None), values[0], _INT64(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), bits.width)(None))
        has = builder.icmp_unsigned(
            "!=", builder.and_(repeated, builder.bitcast(values[1], words)), words(None)
        )
        if not isinstance(held, types.BaseTuple):
            return builder.select(has, *values[2:])
        parts = ([builder.extract_value(value, part) for value in values[2:]] for part in range(2))
        return context.make_tuple(builder, held, [builder.select(has, *pair) for pair in parts])

    return held(types.int64, bits, held, held), codegen
