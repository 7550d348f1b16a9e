"""Vector exp and log to eight digits, in half the time: enough for the weights of a random draw.

They take singles too, and then have six digits.
"""

import math

from .jit import inline
from .simd import Vector, exponent_of, fma, maximum, nearest_whole, power_of_two

_POWER_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(6, -1, -1))
_POWER_LEAD = math.log(2) ** 7 / math.factorial(7)
_SOFT_SERIES = tuple(2 / power for power in range(11, 0, -2))


@inline
def rough_exp(logs: Vector) -> Vector:
    """For finite arguments up to 709, or 88 for singles."""
    power = logs * (1 / math.log(2))
    whole = nearest_whole(power)
    rest = power - whole
    series = fma(rest, _POWER_LEAD, _POWER_SERIES[0])
    for coefficient in _POWER_SERIES[1:]:
        series = fma(series, rest, coefficient)
    return series * power_of_two(whole)


@inline
def rough_log(value: Vector) -> Vector:
    shift = exponent_of(value * math.sqrt(2.0))
    centred = value * power_of_two(0.0 - shift)
    odd = (centred - 1.0) / (centred + 1.0)
    square = odd * odd
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(shift, math.log(2), series * odd)


@inline
def softplus(logs: Vector) -> Vector:
    """log(1 + exp(logs)), for any finite argument."""
    positive = maximum(logs, 0.0)
    small = rough_exp(fma(positive, -2.0, logs))
    odd = small / (small + 2.0)
    square = odd * odd
    series = fma(square, 2 / 15, 2 / 13)
    for coefficient in _SOFT_SERIES:
        series = fma(series, square, coefficient)
    return fma(series, odd, positive)
