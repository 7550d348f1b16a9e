"""Short vectors, for loops that keep many at once."""

from .jit import inline
from .simd import Vector, halves, maximum

LANES = 8


@inline
def lane_sum(vector: Vector) -> float:
    lower, upper = halves(vector)
    lower4, upper4 = halves(lower + upper)
    first, second = halves(lower4 + upper4)
    return first + second


@inline
def lane_max(vector: Vector) -> float:
    lower, upper = halves(vector)
    lower4, upper4 = halves(maximum(lower, upper))
    first, second = halves(maximum(lower4, upper4))
    return max(first, second)
