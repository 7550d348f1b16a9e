"""Double-double arithmetic: a number held as a rounded part and its rounding error.

Every function takes vectors and plain doubles alike.
"""

from ...kernels.arrays import Floats
from ...kernels.jit import inline
from ...kernels.simd import Vector, fma, halves

Pair = tuple[Vector, Vector]


@inline
def two_sum(left: Vector, right: Vector) -> Pair:
    """The rounded sum, and exactly what the rounding lost."""
    total = left + right
    taken = total - left
    return total, (left - (total - taken)) + (right - taken)


@inline
def add(left: Pair, right: Pair) -> Pair:
    """The sum, in error by a few 2^-106 of the larger operand however many additions came before."""
    total, lost = two_sum(left[0], right[0])
    lost += left[1] + right[1]
    high = total + lost
    return high, lost - (high - total)


@inline
def multiply(left: Pair, right: Pair) -> Pair:
    high = left[0] * right[0]
    lost = fma(left[0], right[0], 0.0 - high)
    return high, fma(left[0], right[1], fma(left[1], right[0], lost))


@inline
def times(pair: Pair, factor: Vector) -> Pair:
    high = pair[0] * factor
    return high, fma(pair[1], factor, fma(pair[0], factor, 0.0 - high))


@inline
def divide(dividend: Pair, divisor: Pair) -> Pair:
    inverse = 1.0 / divisor[0]
    high = dividend[0] * inverse
    negated = 0.0 - high
    return high, fma(negated, divisor[1], fma(negated, divisor[0], dividend[0]) + dividend[1]) * inverse


@inline
def fold(pair: Pair, exponent: Vector) -> tuple[Pair, Vector]:
    """Multiply the two halves of a vector of scaled numbers."""
    high, low, exponents = halves(pair[0]), halves(pair[1]), halves(exponent)
    return multiply((high[0], low[0]), (high[1], low[1])), exponents[0] + exponents[1]


@inline
def pair_at(table: Floats, row: int) -> Pair:
    return table[row, 0], table[row, 1]


@inline
def add_to(table: Floats, row: int, pair: Pair) -> None:
    table[row, 0], table[row, 1] = add(pair_at(table, row), pair)
