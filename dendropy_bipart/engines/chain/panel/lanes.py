"""The panel sampler's vectors of cells. They are short, as its loops keep many at once."""

from ....kernels.jit import inline
from ....kernels.simd import Vector, halves

LANES = 8


@inline
def lane_sum(vector: Vector) -> float:
    lower, upper = halves(vector)
    lower4, upper4 = halves(lower + upper)
    first, second = halves(lower4 + upper4)
    return first + second
