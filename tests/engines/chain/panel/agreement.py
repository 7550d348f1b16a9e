"""Averages on which all samplers of the learned model must agree, with every parameter learned."""

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.findings.order import count_order
from dendropy_bipart.engines.chain.kept import Shape
from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.panel.widening import widen
from dendropy_bipart.model.soft_calls import SoftCalls

from ..learned.running import run_moves

BATCHES = 40


def soft_panel(n_cells=24):
    """Four mutations, with doubtful and missing entries, a likely stray, and one in few cells."""
    calls = bp.simulate(n_cells, 4, clones=3, fn=0.15, fp=0.03, missing=0.1, seed=5).calls.to_numpy(float)
    rng = np.random.default_rng(1)
    calls[:, 2], calls[:, 3] = rng.random(n_cells) < 0.4, np.arange(n_cells) < 2
    doubt = np.where(rng.random(calls.shape) < 0.3, 0.4 * rng.random(calls.shape), 0)
    return SoftCalls(np.where(calls == 3, np.nan, np.abs(calls - doubt)), np.full(4, 0.02), np.full(4, 0.2))


def batch_means(kind, calls, sweeps, seed=1, least_calls=None, **amounts):
    """For each quantity by name."""
    model = kind(calls, data=new_data(calls, (), least_calls=least_calls))
    model._data.doublet_prior[:], model._data.deletion_prior[:] = (2, 8), (0.2, 10)
    mix = model.mixes(None, annealing=False)
    for name, amount in amounts.items():
        mix[name] = amount
    kept = run_moves(model, model.first_replica(), mix, sweeps * 11 // 10, seed=seed)[0][-sweeps:]
    (n, m), nowhere = calls.shape, Shape.of(*calls.shape, 16).nowhere
    states = widen(kept["state"], n, m, 16) if kind is PanelModel else kept["state"].astype(np.uint32)
    values = {name: np.log(kept["trace"][name], dtype=float) for name in kept["trace"].dtype.names}
    values["doublets"] = (states[:, n : 2 * n] != nowhere).sum(axis=1)
    values["nodes"] = (states[:, 2 * n + 1 : nowhere] != nowhere).sum(axis=1)
    for j in range(m):
        values["stray", j], values["leaf", j] = (
            states[:, nowhere + j] == nowhere,
            states[:, nowhere + j] < 2 * n,
        )
        values["deleted", j] = states[:, j - m] < 16
    means = {name: series.reshape(BATCHES, -1).mean(axis=1) for name, series in values.items()}
    counts = [count_order(batch, Shape.of(n, m, 16), np.arange(m))[0] for batch in np.split(states, BATCHES)]
    return means | {
        ("before", a, b): np.array(counts)[:, a, b] * BATCHES / sweeps
        for a in range(m)
        for b in range(m)
        if a != b
    }


def scores(one, other):
    """The differences, in standard errors."""
    return {
        name: (one[name].mean() - other[name].mean())
        / np.sqrt((one[name].var(ddof=1) + other[name].var(ddof=1)) / BATCHES + 1e-6)
        for name in one
    }
