"""Parallel tempering inside kernels: counting moves, and trading replicas between levels."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Indices
from ...kernels.jit import inline, routine
from ...kernels.rng import Generator, accept, uniform

TRADE = -1
"""A tally is levels by moves by tried and accepted. Its last move is the trade with the next level."""
TRIED, ACCEPTED = range(2)


class Sweeps(NamedTuple):
    first: int
    stop: int
    thinning: int
    """Level 0 is kept after each multiple of this."""

    @property
    def n_kept(self) -> int:
        return self.stop // self.thinning - self.first // self.thinning


@routine
def rounded(rng: Generator, mean: float) -> int:
    return int(mean + uniform(rng))


@inline
def count(tally: Floats, level: int, move: int, accepted: float) -> None:
    tally[level, move, TRIED] += 1
    tally[level, move, ACCEPTED] += accepted


@routine
def trade(
    rng: Generator,
    sweep: int,
    inverse_temperatures: Floats,
    log_weights: Floats,
    rows: Indices,
    tally: Floats,
) -> None:
    """Let neighbouring levels exchange `rows`, which say where each level's replica is held.

    Even and odd pairs trade in turn, so that a replica tends to keep moving in one direction.
    """
    for level in range(sweep & 1, len(inverse_temperatures) - 1, 2):
        gap = inverse_temperatures[level] - inverse_temperatures[level + 1]
        log_ratio = gap * (log_weights[rows[level + 1]] - log_weights[rows[level]])
        count(tally, level, TRADE, np.exp(min(log_ratio, 0.0)))
        if accept(rng, log_ratio):
            rows[level], rows[level + 1] = rows[level + 1], rows[level]
