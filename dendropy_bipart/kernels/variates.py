"""Normal, gamma and beta random numbers inside kernels."""

import math

import numpy as np

from .arrays import Floats
from .jit import inline, routine
from .rng import Generator, uniform

_LAYERS, _TAIL = 128, 3.442619855896652
"""With the tail starting here, so many layers of equal area just cover the bell curve."""


def _layer_widths() -> Floats:
    """From the bottom up. The lowest is widened to stand for the tail too."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@routine
def normal(rng: Generator) -> float:
    """By the ziggurat method."""
    while True:
        draw = uniform(rng) * _LAYERS
        layer = np.uint32(draw)
        score = (2 * (draw - layer) - 1) * _WIDTHS[layer]
        if abs(score) < _WIDTHS[layer + 1]:
            return score
        while not layer:
            excess = -math.log(1 - uniform(rng)) / _TAIL
            if uniform(rng) < math.exp(-(excess**2) / 2):
                return math.copysign(_TAIL + excess, score)
        if _HEIGHTS[layer] + uniform(rng) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer]) < math.exp(
            -(score**2) / 2
        ):
            return score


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
