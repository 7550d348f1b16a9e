"""The likelihood of a panel's cells given the chance of each pattern of signals, and drawing their patterns.

An entry has a *signal* or none: the mutation without a dropout, or a false call. A soft call q weighs these by q and
1 - q. A pattern has a bit for each mutation.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, uniform
from ....kernels.simd import exceeds, filled, fma, gather, load, store
from ....kernels.wide import log, times
from ..panel.data import PanelData
from ..panel.entries import n_blocks_of

_LANES = np.arange(LANES, dtype=float)


class Signals(NamedTuple):
    patterns: Floats
    """By cell."""
    folds: Floats
    """For a vector of cells. Row 2^k + s has the chance of pattern s in the first k mutations, times the
    likelihood of the other entries."""


def new_signals(data: PanelData, n_patterns: int) -> Signals:
    return Signals(aligned_zeros(data.calls.shape[1]), aligned_zeros(2 * n_patterns, LANES))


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


@inline
def _draw_patterns(rng: Generator, data: PanelData, block: int, signals: Signals) -> None:
    """Of a vector of cells that has been folded."""
    folds, lanes = signals.folds, load(_LANES, 0, LANES)
    for lane in range(LANES):
        folds[0, lane] = uniform(rng)
    rest, scale, patterns = load(folds, 0, LANES) * load(folds, 1, LANES), filled(1.0, LANES), lanes * 0.0
    for mutation in range(data.n_mutations):
        call = load(data.calls[mutation], block, LANES)
        silent = scale * (1.0 - call) * gather(folds[2 << mutation :], fma(patterns, LANES, lanes))
        signal = 1.0 - exceeds(silent, rest)
        rest, patterns = rest - signal * silent, fma(signal, 1 << mutation, patterns)
        scale *= fma(signal, call, (1.0 - signal) * (1.0 - call))
    store(signals.patterns, block, patterns)


@routine
def log_cells(rng: Generator, data: PanelData, chances: Floats, draws: bool, signals: Signals) -> float:
    """Up to a constant. It may also draw their patterns."""
    product = filled(1.0, LANES), filled(0.0, LANES)
    _spread(chances, signals.folds)
    for block in range(n_blocks_of(data)):
        _fold(data, block, signals.folds)
        product = times(product, (load(signals.folds, 1, LANES), filled(0.0, LANES)))
        if draws:
            _draw_patterns(rng, data, block, signals)
    return lane_sum(log(product))
