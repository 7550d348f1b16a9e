"""The likelihood of a panel given the chance of each pattern of signals: of its cells, and of its merged rows."""

import itertools

import numba
import numpy as np
import pytest
from scipy.special import expit

from dendropy_bipart.engines.chain.summed import rows as merging
from dendropy_bipart.engines.chain.summed.rows import log_rows, merge_rows
from dendropy_bipart.engines.chain.summed.signals import log_cells, new_signals
from dendropy_bipart.kernels.rng import new_generator


@numba.njit
def fast_logs(rng, signals, rows, chances):
    return log_cells(rng, chances, True, signals), log_rows(rows, chances)


def literal_table(q):
    """Cells by patterns."""
    bits = np.array(list(itertools.product([0, 1], repeat=q.shape[1])))[:, ::-1]
    return np.where(bits, q[:, None], 1 - q[:, None]).prod(axis=2)


def parts_of(q, precision):
    return new_generator(1), new_signals(q.T, precision), merge_rows(q.T)


def log_ratios(q, chances, precision=float):
    """Of each set of chances against the first: by the literal sum, from the cells, and from the rows."""
    parts, table = parts_of(q, precision), literal_table(q)
    logs = np.array([(np.log(table @ each).sum(), *fast_logs(*parts, each)) for each in chances])
    return (logs[1:] - logs[0]).T


@pytest.mark.parametrize("seed", range(12))
def test_a_few_cells_with_a_few_kinds_of_call_lose_nothing(seed, monkeypatch):
    monkeypatch.setattr(merging, "_NEGLIGIBLE", 0.0)
    rng = np.random.default_rng(seed)
    values = [(0, 0.5, 1), (0.001, 0.2, 0.5, 0.8, 0.999), (0.3, 0.9)][seed % 3]
    q = rng.choice(values, (rng.integers(2, 20), 1 + seed % 6)).astype(float)
    q[0] = values[-1]
    literal, cells, rows = log_ratios(q, rng.dirichlet(np.full(2 ** q.shape[1], 5.0), 2))
    assert cells == pytest.approx(literal, abs=1e-9)
    assert rows == pytest.approx(literal, abs=1e-5)


def test_any_calls_are_exact_by_cell_and_close_by_row():
    q = np.random.default_rng(1).beta(0.2, 0.2, (3000, 3))
    literal, cells, rows = log_ratios(q, np.random.default_rng(1).dirichlet(np.full(8, 5.0), 2))
    assert abs(literal) > 20
    assert cells == pytest.approx(literal, abs=1e-8)
    assert 0 < abs(rows / literal - 1) < 0.1


def test_singles_change_no_ratio_by_a_hundredth_among_a_hundred_thousand_cells():
    """The chances span 30 orders of magnitude, and some calls are as sure as any can be."""
    rng = np.random.default_rng(1)
    q = expit(np.clip(rng.normal(0, 20, (100_000, 5)), -30, 30))
    literal, cells, _ = log_ratios(
        q, 10 ** rng.uniform(-30, 0, 32) * rng.uniform(0.5, 1, (6, 32)), np.float32
    )
    assert cells == pytest.approx(literal, abs=0.01)


def test_between_chances_that_fit_few_rows_stand_for_many_cells():
    """Some patterns are rare, and shallow cells are in doubt throughout."""
    rng = np.random.default_rng(1)
    truth = np.array([0.2, 0.0005, 0.1, 0.002, 0.0001, 0.02, 0.0004, 0.677])
    signals = rng.choice(8, 8000, p=truth)[:, None] >> np.arange(3) & 1
    depths = rng.exponential(5, (8000, 1))
    q = expit(rng.normal(depths * (2 * signals - 1), np.sqrt(2 * depths)))
    literal, _, rows = log_ratios(q, rng.dirichlet(8000 * truth + 0.5, 40))
    assert len(merge_rows(q.T).counts) < len(q) / 10
    assert (rows - literal).std() < 0.1 < literal.std() / 5  # Nine offers in ten would pass the test on it.


def test_patterns_are_drawn_by_their_posterior():
    kinds, chances = np.array([[0.3, 0.5, 0.99], [1, 0.7, 0.02], [0, 0, 0.5]]), np.arange(1, 9) / 36
    parts = parts_of(np.tile(kinds, (20_000, 1)), np.float32)
    fast_logs(*parts, chances)
    counts = np.array(
        [np.bincount(drawn, minlength=8) for drawn in parts[1].patterns.astype(int).reshape(-1, 3).T]
    )
    joint = literal_table(kinds) * chances
    expected = 20_000 * joint / joint.sum(axis=1, keepdims=True)
    assert np.all(np.abs(counts - expected) <= 4 * np.sqrt(expected))
