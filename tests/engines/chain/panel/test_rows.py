"""The likelihood of a panel given the chance of each pattern of signals: of its cells, and of its merged rows."""

import itertools

import numba
import numpy as np
import pytest
from scipy.special import expit

from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.panel.data import new_panel_data
from dendropy_bipart.engines.chain.summed.rows import log_rows, merge_rows
from dendropy_bipart.engines.chain.summed.signals import log_cells, new_signals
from dendropy_bipart.model.soft_calls import SoftCalls


@numba.njit
def fast_logs(data, signals, rows, chances):
    return log_cells(data, chances, signals), log_rows(rows, chances)


def literal_log(q, chances):
    bits = np.array(list(itertools.product([0, 1], repeat=q.shape[1])))[:, ::-1]
    return np.log(np.where(bits, q[:, None], 1 - q[:, None]).prod(axis=2) @ chances).sum()


def log_ratios(q, first, second, *, tilted):
    """Between two sets of chances: by the literal sum, from the cells, and from the rows."""
    m = q.shape[1]
    data = new_panel_data(new_data(SoftCalls(q, np.full(m, 0.01), np.full(m, 0.2)), ()))
    parts = data, new_signals(data, 2**m), merge_rows(q.T, tilted=tilted)
    return np.subtract(
        *((literal_log(q, chances), *fast_logs(*parts, chances)) for chances in (first, second))
    )


@pytest.mark.parametrize("seed", range(12))
def test_calls_with_one_value_to_a_grade_lose_nothing(seed):
    rng = np.random.default_rng(seed)
    values = [(0, 0.5, 1), (0.001, 0.1, 0.5, 0.8, 0.999), (0.3, 0.9)][seed % 3]
    q = rng.choice(values, (rng.integers(2, 70), 1 + seed % 6)).astype(float)
    q[0] = values[-1]
    literal, cells, rows = log_ratios(q, *rng.dirichlet(np.full(2 ** q.shape[1], 5.0), 2), tilted=True)
    assert cells == pytest.approx(literal, abs=1e-9)
    assert rows == pytest.approx(literal, abs=1e-5)


def test_any_calls_are_exact_by_cell_and_close_by_row():
    q = np.random.default_rng(1).beta(0.2, 0.2, (3000, 3))
    literal, cells, rows = log_ratios(
        q, *np.random.default_rng(1).dirichlet(np.full(8, 5.0), 2), tilted=False
    )
    assert abs(literal) > 20
    assert cells == pytest.approx(literal, abs=1e-8)
    assert 0 < abs(rows / literal - 1) < 0.1


def test_the_tilt_takes_away_most_of_the_error_between_chances_that_fit():
    rng = np.random.default_rng(1)
    patterns = rng.choice(4, 8000, p=[0.2, 0.02, 0.1, 0.68])
    signals = patterns[:, None] >> np.arange(2) & 1
    q = expit(
        rng.normal(rng.exponential(4, (8000, 1)) * (2 * signals - 1), 2)
    )  # Shallow cells are in doubt twice.
    best = np.full(4, 0.25)
    for _ in range(100):
        joint = np.where([[0, 0], [1, 0], [0, 1], [1, 1]], q[:, None], 1 - q[:, None]).prod(axis=2) * best
        best = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    fitting = rng.dirichlet(8000 * best + 1, (8, 2))
    plain, tilted = (
        np.std([log_ratios(q, *pair, tilted=tilted)[1:] @ [1, -1] for pair in fitting])
        for tilted in (False, True)
    )
    assert tilted < plain / 3
