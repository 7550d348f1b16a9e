"""Comparing what two mixes of moves, or two samplers, find on the same calls."""

import numpy as np

from dendropy_bipart.engines.chain.findings.order import count_order
from dendropy_bipart.engines.chain.kept import Shape
from dendropy_bipart.engines.chain.learned.priors import N_DELETIONS
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.panel.widening import widen

from ..learned.running import run_moves

BATCHES = 40


def lossy_model(kind, calls):
    """Under its priors, doublets and deletions are common enough for a fault to show."""
    model = kind(calls)
    model._data.doublet_prior[:], model._data.deletion_prior[:] = (2, 8), (0.2, 10)
    return model


def mix_with(model, amounts):
    mix = model.mixes(None, annealing=False)
    for name, amount in amounts.items():
        mix[name] = amount
    return mix


def batch_means(model, sweeps, amounts, **learned):
    """Of every parameter, and of many events."""
    kept = run_moves(
        model, model.first_replica(), mix_with(model, amounts), sweeps + 2000, seed=1, **learned
    )[0][-sweeps:]
    n, m, nowhere = shape = Shape.of(*model.log_odds.shape, N_DELETIONS)
    states = (
        widen(kept["state"], n, m, N_DELETIONS)
        if isinstance(model, PanelModel)
        else kept["state"].astype(np.uint32)
    )
    origins = states[:, nowhere : nowhere + m]
    series = np.column_stack(
        [
            *(np.log(kept["trace"][name], dtype=float) for name in kept["trace"].dtype.names),
            (states[:, n : 2 * n] != nowhere).sum(axis=1),
            (states[:, 2 * n + 1 : nowhere] != nowhere).sum(axis=1),
            *(origins == nowhere, origins < 2 * n, states[:, -m:] < N_DELETIONS),
        ]
    )
    before = [
        count_order(batch, shape, np.arange(m))[0].ravel() / len(batch) for batch in np.split(states, BATCHES)
    ]
    return np.hstack([series.reshape(BATCHES, -1, series.shape[1]).mean(axis=1), before])


def largest_gap(one, other):
    """In standard errors."""
    se = np.sqrt((one.var(axis=0, ddof=1) + other.var(axis=0, ddof=1)) / BATCHES + 1e-6)
    return (np.abs(one.mean(axis=0) - other.mean(axis=0)) / se).max()
