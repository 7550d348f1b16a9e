"""Normal, gamma and beta random numbers inside kernels."""

import math

from .jit import inline, routine
from .rng import Generator, uniform


@routine
def normal(rng: Generator) -> float:
    while True:
        first, second = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        square = first * first + second * second
        if 0 < square < 1:
            return first * math.sqrt(-2 * math.log(square) / square)


@routine
def log_gamma(rng: Generator, shape: float) -> float:
    """The log of a gamma variate, by Marsaglia and Tsang's method. For small shapes the variate would underflow."""
    boost = math.log(1 - uniform(rng)) / shape if shape < 1 else 0.0
    mode = shape + (shape < 1) - 1 / 3
    while True:
        score = normal(rng)
        root = 1 + score / math.sqrt(9 * mode)
        if root > 0:
            cube, height = root * root * root, 1 - uniform(rng)
            squeezed = height < 1 - 0.0331 * score**4
            if squeezed or math.log(height) < score * score / 2 + mode * (1 - cube + math.log(cube)):
                return boost + math.log(mode * cube)


@routine
def log_add(first: float, second: float) -> float:
    """log(exp(first) + exp(second)), of which one must be finite."""
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@inline
def log_beta(rng: Generator, first: float, second: float) -> tuple[float, float]:
    """log x and log(1 - x) of a beta variate x."""
    part, rest = log_gamma(rng, first), log_gamma(rng, second)
    total = log_add(part, rest)
    return part - total, rest - total


@routine
def log_beta_density(first: float, second: float, above: float, beneath: float) -> float:
    """Of logit x, from log x and log(1 - x)."""
    scale = math.lgamma(first + second) - math.lgamma(first) - math.lgamma(second)
    return scale + first * above + second * beneath
