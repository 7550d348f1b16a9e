"""The likelihood of a panel's cells given the chance of each pattern of signals, and drawing their patterns.

An entry has a *signal* or none: the mutation without a dropout, or a false call. A soft call q weighs these by q and
1 - q. A pattern has a bit for each mutation.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....kernels.arrays import Floats, aligned_zeros, pad_columns
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.simd import doubled, exceeds, filled, fma, gather, load, singled, store
from ....kernels.wide import WIDTH, log_product, times

_LANES = np.arange(WIDTH, dtype=np.float32)
_SCALE, _FLOOR = 1e18, 1e-20
"""Chances are scaled and raised by these, which keeps their products with soft calls within the range of singles."""


class Signals(NamedTuple):
    weights: NDArray[Any]
    """Vectors of cells by mutations: those of no signal, and those of one."""
    patterns: Floats
    """By cell."""
    folds: NDArray[Any]
    """For a vector of cells. Row 2^k + s has the chance of pattern s in the first k mutations, times the
    likelihood of the other entries."""


def new_signals(calls: Floats, precision: type = np.float32) -> Signals:
    """`calls` is mutations by cells."""
    padded = pad_columns(calls, WIDTH, 0.5)
    by_vector = padded.reshape(len(calls), padded.shape[1] // WIDTH, WIDTH).swapaxes(0, 1)
    weights = aligned_zeros(*by_vector.shape[:2], 2, WIDTH, dtype=precision)
    weights[:, :, 0], weights[:, :, 1] = 1 - by_vector, by_vector
    return Signals(
        weights, aligned_zeros(padded.shape[1]), aligned_zeros(2 << len(calls), WIDTH, dtype=precision)
    )


@inline
def _fold(weights: NDArray[Any], folds: NDArray[Any]) -> None:
    for mutation in range(len(weights) - 1, -1, -1):
        rest, call = load(weights[mutation], 0, WIDTH), load(weights[mutation], 1, WIDTH)
        count = 1 << mutation
        for row in range(count, 2 * count):
            silent = load(folds, row + count, WIDTH) * rest
            store(folds, row, fma(load(folds, row + 2 * count, WIDTH), call, silent))


@inline
def _draw_patterns(rng: Generator, block: int, signals: Signals) -> None:
    """Of a vector of cells that has been folded."""
    folds, weights, lanes = signals.folds, signals.weights[block], load(_LANES, 0, WIDTH)
    for lane in range(WIDTH):
        folds[0, lane] = uniform(rng)
    share = load(folds, 0, WIDTH) * load(folds, 1, WIDTH)
    scale, patterns = fma(share, 0.0, 1.0), lanes * 0.0
    for mutation in range(len(weights)):
        rest, call = load(weights[mutation], 0, WIDTH), load(weights[mutation], 1, WIDTH)
        silent = scale * rest * gather(folds[2 << mutation :], fma(patterns, WIDTH, lanes))
        signal = (1.0 - exceeds(silent, share)) * exceeds(call, 0.0)
        share, patterns = share - signal * silent, fma(singled(signal), 1 << mutation, patterns)
        scale *= fma(signal, call, (1.0 - signal) * rest)
    store(signals.patterns, block, patterns)


@routine
def log_cells(rng: Generator, chances: Floats, draws: bool, signals: Signals) -> float:
    """Up to a constant. It may also draw their patterns."""
    product, folds = (filled(1.0, WIDTH), filled(0.0, WIDTH)), signals.folds
    for pattern, chance in enumerate(chances):
        store(folds, len(chances) + pattern, filled(chance * _SCALE + _FLOOR, WIDTH))
    for block in range(len(signals.weights)):
        _fold(signals.weights[block], folds)
        product = times(product, (doubled(load(folds, 1, WIDTH)) * (1 / _SCALE), filled(0.0, WIDTH)))
        if draws:
            _draw_patterns(rng, block, signals)
    return log_product(product)
