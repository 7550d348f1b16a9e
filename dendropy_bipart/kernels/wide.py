"""Positive numbers in kernels, either plain or with an exponent of their own.

A *plain* number is a double, or a vector of them. A *wide* one is a pair (mantissa, exponent), which
cannot overflow. An array of plain numbers has one axis, and an array of wide ones has two rows. A kernel
written with these functions is compiled for whichever kind its arrays hold, so data of modest range
pay nothing for the rest.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from . import lanes
from .arrays import Floats, aligned_zeros, round_up
from .jit import inline
from .simd import Vector, exponent_of, filled, fma, halves, load, mantissa_of, maximum, power_of_two, store

Number = Any
Numbers = Floats

WIDTH = 16
"""Lanes in a vector of numbers."""
PLAIN_RANGE = 660.0
"""Logs up to this fit a plain number, with room for long sums, and what underflows is negligible."""

ZERO_EXPONENT = -1e18
"""Stands for zero: far below any sum of real exponents."""
LN2, LN2_ERROR = 0.6931471805599453, 2.3190468138462996e-17

_ROUNDER = 1.5 * 2.0**52
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(17, 0, -2))


def needs_wide(log_odds: Floats) -> bool:
    """Whether the total weight of some column's sets can leave the plain range."""
    return bool(np.logaddexp(0, np.maximum(log_odds, 0)).sum(axis=0).max() > PLAIN_RANGE)


def new_numbers(count: int, *, wide: bool) -> Numbers:
    padded = round_up(count, WIDTH)
    return aligned_zeros(2, padded) if wide else aligned_zeros(padded)


def _by_kind(plain: Callable[..., Any], wide: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel function that is `plain` or `wide` according to its first argument."""

    def function(*arguments: Any) -> Any:
        raise TypeError("this function exists only inside kernels")

    def choose(*arguments: Any) -> Any:
        first = arguments[0]
        is_wide = first.ndim == 2 if isinstance(first, types.Array) else isinstance(first, types.BaseTuple)
        return wide if is_wide else plain

    overload(
        function, jit_options={"forceinline": True, "error_model": "numpy", "_nrt": False}, strict=False
    )(choose)
    return function


@inline
def _exp(logs: Vector) -> tuple[Vector, Vector]:
    exponent = fma(logs, 1 / LN2, _ROUNDER) - _ROUNDER
    rest = fma(exponent, -LN2_ERROR, fma(exponent, -LN2, logs))
    mantissa = rest * 0.0
    for coefficient in _EXP_SERIES:
        mantissa = fma(mantissa, rest, coefficient)
    return mantissa, exponent


@inline
def exp(logs: Vector) -> Vector:
    """For finite arguments up to 709."""
    mantissa, exponent = _exp(logs)
    return mantissa * power_of_two(exponent)


@inline
def _log(value: Vector, exponent: Vector) -> Vector:
    shift = exponent_of(value * math.sqrt(2.0))
    centred = value * power_of_two(0.0 - shift)
    odd = (centred - 1.0) / (centred + 1.0)
    square, series = odd * odd, odd * 0.0
    for coefficient in _LOG_SERIES:
        series = fma(series, square, coefficient)
    return fma(shift + exponent, LN2, series * odd)


@inline
def lane_sum(vector: Vector) -> float:
    lower, upper = halves(vector)
    return lanes.lane_sum(lower + upper)


@inline
def lane_max(vector: Vector) -> float:
    lower, upper = halves(vector)
    return lanes.lane_max(maximum(lower, upper))


@inline
def log_product(number: Number) -> float:
    """Of all lanes of a wide vector, as `times` leaves it."""
    lower, upper = halves(number[0])
    lower8, upper8 = halves(lower * upper)
    lower4, upper4 = halves(lower8 * upper8)
    first, second = halves(lower4 * upper4)
    return fma(lane_sum(number[1]), LN2, math.log(first * second))


def _put_plain(array: Numbers, index: int, number: Number) -> None:
    array[index] = number


def _put_wide(array: Numbers, index: int, number: Number) -> None:
    array[0, index], array[1, index] = number


def vector_access(width: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The functions that get and put the vectors of an array, `width` numbers at a time."""

    def put_wide(array: Numbers, row: int, number: Number) -> None:
        store(array, row, number[0])
        store(array, row + array.shape[1] // width, number[1])

    getter = _by_kind(
        lambda array, row: load(array, row, width),
        lambda array, row: (load(array, row, width), load(array, row + array.shape[1] // width, width)),
    )
    return getter, _by_kind(lambda array, row, number: store(array, row, number), put_wide)


def _plus_wide(left: Number, right: Number) -> Number:
    exponent = maximum(left[1], right[1])
    return fma(
        left[0], power_of_two(left[1] - exponent), right[0] * power_of_two(right[1] - exponent)
    ), exponent


def _times_wide(left: Number, right: Number) -> Number:
    product = left[0] * right[0]
    return mantissa_of(product), left[1] + right[1] + exponent_of(product)


def _larger_wide(left: Number, right: Number) -> Number:
    exponent = maximum(left[1], right[1])
    return maximum(
        left[0] * power_of_two(left[1] - exponent), right[0] * power_of_two(right[1] - exponent)
    ), exponent


def _less_wide(left: Number, right: Number) -> bool:
    exponent = maximum(left[1], right[1])
    return bool(left[0] * power_of_two(left[1] - exponent) < right[0] * power_of_two(right[1] - exponent))


get = _by_kind(lambda array, index: array[index], lambda array, index: (array[0, index], array[1, index]))
put = _by_kind(_put_plain, _put_wide)
get_vector, put_vector = vector_access(WIDTH)

zero = _by_kind(lambda array: 0.0, lambda array: (1.0, ZERO_EXPONENT))
one = _by_kind(lambda array: 1.0, lambda array: (1.0, 0.0))
ones = _by_kind(lambda array: filled(1.0, WIDTH), lambda array: (filled(1.0, WIDTH), filled(0.0, WIDTH)))
zeros = _by_kind(
    lambda array: filled(0.0, WIDTH), lambda array: (filled(1.0, WIDTH), filled(ZERO_EXPONENT, WIDTH))
)
as_wide = _by_kind(lambda vector: (vector, filled(0.0, WIDTH)), lambda vector: vector)
from_logs = _by_kind(lambda array, logs: exp(logs), lambda array, logs: _exp(logs))

plus = _by_kind(lambda left, right: left + right, _plus_wide)
times = _by_kind(lambda left, right: left * right, _times_wide)
scaled = _by_kind(
    lambda number, factor: number * factor, lambda number, factor: (number[0] * factor, number[1])
)
larger = _by_kind(lambda left, right: maximum(left, right), _larger_wide)
less = _by_kind(lambda left, right: left < right, _less_wide)
log = _by_kind(lambda number: _log(number, 0.0), lambda number: _log(number[0], number[1]))


@inline
def fill_from_logs(numbers: Numbers, logs: Floats, factor: float) -> None:
    """Set the numbers to exp(factor * logs); `logs` is contiguous and fills whole vectors."""
    for row in range(logs.size // WIDTH):
        put_vector(numbers, row, from_logs(numbers, load(logs, row, WIDTH) * factor))


@inline
def search(running: Numbers, first: int, stride: int, count: int, share: float) -> int:
    """Of `count` running totals, `stride` apart, find the first that exceeds this share of the last."""
    threshold = scaled(get(running, first + (count - 1) * stride), share)
    low = 0
    while count > 1:
        half = count >> 1
        low += 0 if less(threshold, get(running, first + (low + half - 1) * stride)) else half
        count -= half
    return low
