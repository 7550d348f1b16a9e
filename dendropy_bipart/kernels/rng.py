"""Random numbers inside kernels. The generator (xoshiro256++) is four words, so a checkpoint holds it."""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .jit import inline, kernel

Generator = NDArray[np.uint64]


def new_generator(seed: int, *stream: int) -> Generator:
    return np.random.SeedSequence(seed, spawn_key=stream).generate_state(8).view(np.uint64)


@inline
def uniform(rng: Generator) -> float:
    """In [0, 1)."""
    first, second, third, fourth = rng[0], rng[1], rng[2], rng[3]
    mixed = first + fourth
    word = (mixed << np.uint64(23) | mixed >> np.uint64(41)) + first
    third ^= first
    fourth ^= second
    rng[0], rng[1] = first ^ fourth, second ^ third
    rng[2] = third ^ second << np.uint64(17)
    rng[3] = fourth << np.uint64(45) | fourth >> np.uint64(19)
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53


@inline
def below(rng: Generator, count: int) -> int:
    return int(uniform(rng) * count)


@inline
def accept(rng: Generator, log_ratio: float) -> bool:
    """The Metropolis test. Two bounds on the ratio decide most draws."""
    if not -40.0 < log_ratio < 0.0:
        return log_ratio >= 0.0
    draw = uniform(rng)
    if draw * (1 - log_ratio * (1 - log_ratio / 2)) > 1:
        return False
    return draw < 1 + log_ratio or draw < math.exp(log_ratio)


@kernel
def draw_from_logs(rng: Generator, logs: Floats) -> int:
    """Draw an index in proportion to exp(logs), which are overwritten."""
    largest, total = -np.inf, 0.0
    for value in logs:
        largest = max(largest, value)
    for index in range(len(logs)):
        if logs[index] > largest - 40.0:
            total += math.exp(logs[index] - largest)
        logs[index] = total
    threshold, index = uniform(rng) * total, 0
    while logs[index] <= threshold:
        index += 1
    return index
