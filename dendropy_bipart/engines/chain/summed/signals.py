"""The likelihood of a panel's cells given the chance of each pattern of signals, and drawing their patterns.

An entry has a *signal* or none: the mutation without a dropout, or a false call. A soft call q weighs these by q and
1 - q. A pattern has a bit for each mutation.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, uniform
from ....kernels.simd import filled, fma, load, store
from ....kernels.wide import log, times
from ..panel.data import PanelData
from ..panel.entries import n_blocks_of


class Signals(NamedTuple):
    patterns: Indices
    """By cell."""
    folds: Floats
    """For a vector of cells. Row 2^k + s has the chance of pattern s in the first k mutations, times the
    likelihood of the other entries."""


def new_signals(data: PanelData, n_patterns: int) -> Signals:
    return Signals(np.zeros(data.calls.shape[1], np.uint32), aligned_zeros(2 * n_patterns, LANES))


@routine
def _spread(chances: Floats, folds: Floats) -> None:
    for pattern, chance in enumerate(chances):
        store(folds, len(chances) + pattern, filled(chance + 1e-300, LANES))


@inline
def _fold(data: PanelData, block: int, folds: Floats) -> None:
    for mutation in range(data.n_mutations - 1, -1, -1):
        call, count = load(data.calls[mutation], block, LANES), 1 << mutation
        rest = 1.0 - call
        for row in range(count, 2 * count):
            silent = load(folds, row + count, LANES) * rest
            store(folds, row, fma(load(folds, row + 2 * count, LANES), call, silent))


@routine
def log_cells(data: PanelData, chances: Floats, signals: Signals) -> float:
    """Up to a constant."""
    product = filled(1.0, LANES), filled(0.0, LANES)
    _spread(chances, signals.folds)
    for block in range(n_blocks_of(data)):
        _fold(data, block, signals.folds)
        product = times(product, (load(signals.folds, 1, LANES), filled(0.0, LANES)))
    return lane_sum(log(product))


@routine
def draw_signals(rng: Generator, data: PanelData, chances: Floats, signals: Signals) -> None:
    folds = signals.folds
    _spread(chances, folds)
    for block in range(n_blocks_of(data)):
        _fold(data, block, folds)
        for lane in range(LANES):
            cell, pattern, scale, rest = block * LANES + lane, 0, 1.0, uniform(rng) * folds[1, lane]
            for mutation in range(data.n_mutations):
                call = data.calls[mutation, cell]
                silent = scale * (1 - call) * folds[np.uint32((2 << mutation) + pattern), lane]
                signal = rest >= silent
                pattern += signal << mutation
                rest, scale = rest - signal * silent, scale * (call if signal else 1 - call)
            signals.patterns[cell] = pattern
