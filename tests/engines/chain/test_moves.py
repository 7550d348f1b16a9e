"""Each move of the chain leaves the target invariant, on cases where all matrices can be listed.

Start many times from an exact draw of the target, make the move, and test the results against the
target. The results are independent, so the chi-squared test is exact, however slowly the move mixes.
"""

import functools

import numba
import numpy as np
import pytest
from scipy import stats

from dendropy_bipart.engines.chain.published import sweep
from dendropy_bipart.engines.chain.published.data import DistinctColumns, new_data
from dendropy_bipart.engines.chain.published.jump import new_jump_scratch
from dendropy_bipart.engines.chain.published.mix import MIX
from dendropy_bipart.engines.chain.published.rivals import find_rivals, no_rivals
from dendropy_bipart.engines.chain.state import node_limit, sets_of, state_of
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.kernels.wide import WIDTH

from ... import definitions as literal
from ...helpers import as_rows

DRAWS = 100_000
MOVES = {
    "column": {"columns": 1},
    "cell": {"cells": 1},
    "clade": {"clades": 5},
    "swap": {"swaps": 5},
    "regraft": {"regrafts": 1, "regraft_steps": 1},
    "long regraft": {"regrafts": 2, "regraft_steps": 3},
    "relink": {"relinks": 1, "relink_steps": 1},
    "long relink": {"relinks": 2, "relink_steps": 4},
}


class Target:
    def __init__(self, n, m):
        self.log_odds = np.random.default_rng([n, m]).normal(0.2, 1.1, (n, m))
        self.log_odds[:, 3:] = self.log_odds[:, :1]  # Identical columns and rows take a path of their own.
        self.log_odds[3:4] = self.log_odds[:1]
        self.matrices = np.array([as_rows(columns, n).T for columns in literal.conflict_free_matrices(n, m)])
        self.states = np.array([state_of(matrix) for matrix in self.matrices])
        self.index = {matrix.tobytes(): index for index, matrix in enumerate(self.matrices)}

    def probabilities(self, inverse_temperature):
        weights = np.exp(inverse_temperature * (self.matrices * self.log_odds).sum(axis=(1, 2)))
        return weights / weights.sum()

    def identify(self, states):
        n, m = self.log_odds.shape
        nowhere = node_limit(n, m)
        distinct, which = np.unique(states.view(f"V{states.shape[1] * 4}").ravel(), return_inverse=True)
        states = distinct.view(np.uint32).reshape(len(distinct), -1)
        matrices = (sets_of(state, n, nowhere)[state[nowhere:]].rows().T for state in states)
        return np.array([self.index[matrix.tobytes()] for matrix in matrices])[which]

    def p_value(self, drawn, inverse_temperature):
        expected = self.probabilities(inverse_temperature) * len(drawn)
        order = np.argsort(expected)
        bins = np.empty(len(order), int)
        bins[order] = np.unique(np.cumsum(expected[order]) // (len(drawn) / 300), return_inverse=True)[1]
        return stats.chisquare(
            np.bincount(bins[drawn], minlength=bins.max() + 1), np.bincount(bins, expected)
        ).pvalue


target = functools.cache(Target)


@numba.njit
def _sweep_each(
    rng, runs, inverse_temperatures, mixes, sweeps, data, space, rivals, jumps, scratch, log_weights, tally
):
    for replicas in runs:
        rows = np.arange(len(replicas))
        sweep.advance(
            rng,
            replicas,
            rows,
            inverse_temperatures,
            mixes,
            sweeps,
            data,
            space,
            rivals,
            jumps,
            scratch,
            log_weights,
            tally,
            replicas,
            log_weights,
        )
        before = replicas.copy()
        for level, row in enumerate(rows):
            for index in range(replicas.shape[1]):
                replicas[level, index] = before[row, index]


def after_moves(
    case, moves, inverse_temperatures, *, wide=False, n_sweeps=1, rivals=None, change_data=lambda data: data
):
    """For each level, the p-value of the results and the share of matrices that changed."""
    rng = np.random.default_rng(0)
    starts = np.array(
        [
            rng.choice(len(case.states), DRAWS, p=case.probabilities(inverse_temperature))
            for inverse_temperature in inverse_temperatures
        ]
    )
    runs, mixes = case.states[starts.T].copy(), np.zeros(len(inverse_temperatures), MIX)
    for name, count in moves.items():
        mixes[name] = count
    data = change_data(new_data(case.log_odds))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "needs_wide", lambda *arguments: wide)
        space = sweep.new_workspace(data)
    sweeps, inverse_temperatures = sweep.Sweeps(0, n_sweeps, 1000), np.array(inverse_temperatures, float)
    jumps, rivals = 3.0 * bool(rivals), rivals or no_rivals(len(case.log_odds))
    jumping = (rivals, jumps, new_jump_scratch(rivals))
    _sweep_each(
        new_generator(1),
        runs,
        inverse_temperatures,
        mixes,
        sweeps,
        data,
        space,
        *jumping,
        inverse_temperatures.copy(),
        np.zeros((len(inverse_temperatures), 3, 2)),
    )
    ends = [case.identify(runs[:, level].copy()) for level in range(len(inverse_temperatures))]
    return [
        (case.p_value(end, inverse_temperature), np.mean(end != start))
        for start, end, inverse_temperature in zip(starts, ends, inverse_temperatures, strict=True)
    ]


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(
    ("shape", "inverse_temperature", "wide"),
    [((4, 3), 1, False), ((4, 3), 0.4, True), ((3, 4), 1, True), ((3, 4), 0.4, False), ((5, 2), 0.3, False)],
)
def test_each_move_alone(move, shape, inverse_temperature, wide):
    [(p_value, changed)] = after_moves(target(*shape), MOVES[move], [inverse_temperature], wide=wide)
    assert p_value > 1e-4
    assert changed > 0.1


def one_to_a_block(distinct):
    """The same columns, each in a block of its own, as if many others stood between them."""
    n_real = np.count_nonzero(distinct.counts)
    logs = np.zeros((n_real, *distinct.logs.shape[1:]))
    counts = np.zeros((n_real, WIDTH))
    for column in range(n_real):
        lane = (5 * column + 3) % WIDTH
        logs[column, :, lane], counts[column, lane] = distinct.logs[0, :, column], distinct.counts[column]
    return DistinctColumns(logs, counts.ravel(), distinct.members, np.append(0, counts.cumsum()).astype(int))


@pytest.mark.parametrize("move", ["regraft", "long regraft", "relink", "long relink"])
@pytest.mark.parametrize(("shape", "wide"), [((4, 3), False), ((3, 4), True)])
def test_moves_over_several_blocks_as_in_large_matrices(move, shape, wide):
    def scattered(data):
        return data._replace(columns=one_to_a_block(data.columns), rows=one_to_a_block(data.rows))

    [(p_value, changed)] = after_moves(target(*shape), MOVES[move], [1], wide=wide, change_data=scattered)
    assert p_value > 1e-4
    assert changed > 0.1


def rivals_of(case):
    """Runs that dispute the pair within cells 0 to 2, and that clade itself."""
    n, m = case.log_odds.shape
    held = [[{0, 1, 2}, {0, 1}], [{0, 1, 2}, {1, 2}], [{0, 3}, {0, 3}]]
    states = [[state_of(as_rows(columns + [set()] * (m - 2), n).T)] for columns in held]
    rivals = find_rivals(np.array(states), n, node_limit(n, m))
    assert len(rivals.region_starts) == 3
    return rivals


@pytest.mark.parametrize(("shape", "inverse_temperature", "wide"), [((4, 3), 1, False), ((5, 2), 0.3, True)])
def test_the_jump(shape, inverse_temperature, wide):
    rivals = rivals_of(target(*shape))
    [(p_value, changed)] = after_moves(target(*shape), {}, [inverse_temperature], wide=wide, rivals=rivals)
    assert p_value > 1e-4
    assert changed > 0.1
    broken = rivals._replace(densities=0 * rivals.densities)
    assert after_moves(target(*shape), {}, [inverse_temperature], wide=wide, rivals=broken)[0][0] < 1e-20


def test_trades_between_temperatures_alone():
    for p_value, changed in after_moves(target(4, 3), {}, [1, 0.6, 0.2], n_sweeps=2):
        assert p_value > 1e-4
        assert changed > 0.1


@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (4, 1), (5, 3)])
def test_all_moves_together(shape):
    moves = {key: value for counts in MOVES.values() for key, value in counts.items()}
    for p_value, _ in after_moves(target(*shape), moves, [1, 0.5], n_sweeps=2):
        assert p_value > 1e-4


@pytest.mark.parametrize(("move", "table"), [("regraft", "log_resolutions"), ("relink", "log_factorials")])
def test_the_test_fails_without_the_count_of_resolved_trees(move, table):
    def dropped(data):
        return data._replace(**{table: 0 * getattr(data, table)})

    [(p_value, _)] = after_moves(target(4, 3), MOVES[move], [1], change_data=dropped)
    assert p_value < 1e-20
