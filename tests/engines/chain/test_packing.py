"""Large states are kept compressed, which changes no value."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dendropy_bipart as bp
from dendropy_bipart.engines.chain import engine, packing
from dendropy_bipart.engines.chain.packing import Unpacker, pack, packing_of
from dendropy_bipart.engines.chain.runner import Runner
from dendropy_bipart.runtime.parallel import Team

from ...formats.make_fixtures import tables_of
from ...helpers import stop_after


def records_of(states):
    kept = np.zeros(len(states), [("state", states.dtype, states.shape[1:]), ("trace", float)])
    kept["state"], kept["trace"] = states, np.arange(len(states))
    return kept


@given(arrays(st.sampled_from([np.uint8, np.uint16, np.uint32]), (3, 40)), st.permutations(range(40)))
def test_any_states_come_back_from_any_packing(states, order):
    packed = pack(records_of(states), np.array(order))
    np.testing.assert_array_equal(Unpacker(np.array(order))(packed["state"]), states, strict=True)
    assert packed["trace"].tolist() == [0, 1, 2]


def test_states_that_mostly_agree_shrink_and_small_ones_are_left():
    rng = np.random.default_rng(1)
    states = (rng.integers(60, size=30_000) + (rng.random((9, 30_000)) < 0.1)).astype(np.uint8)
    assert pack(records_of(states[-1:]), packing_of(states))["state"].nbytes < 30_000 / 6
    assert packing_of(states[:, :10_000]).size == 0


def test_room_is_made_for_a_state_that_shrinks_less_than_those_before():
    order, runner = np.arange(500), Runner(None, Team(1), most_states=10)
    states = np.random.default_rng(1).integers([[1], [3], [1], [250], [2]], size=(5, 500), dtype=np.uint8)
    chain = SimpleNamespace(kept=records_of(states)[None, :0], packing=order, n_runs=1)
    for state in states:
        runner._keep(chain, [pack(records_of(state[None]), order)])
    np.testing.assert_array_equal(Unpacker(order)(chain.kept["state"][0]), states)


@pytest.mark.parametrize("shape", [(7, 12), (50, 3)], ids=["general", "panel"])
def test_a_run_that_is_packed_stopped_resumed_and_stored_gives_the_same(folder, monkeypatch, shape):
    genotypes = bp.simulate(*shape, fp=0.01, fn=0.1, seed=1).genotypes
    settings = {"seed": 1, "runs": 4, "precision": 0.1}
    monkeypatch.setattr(engine, "_LEAST_NANOSECONDS", 0)
    plain = bp.annotate(None, genotypes, **settings)
    monkeypatch.setattr(packing, "LEAST_PACKED_BYTES", 0)
    for sweeps in (3, 100):
        with monkeypatch.context() as patch:
            stop_after(patch, sweeps, warm_up=False)
            assert not bp.annotate(None, genotypes, checkpoint="saved.h5", **settings).converged
    bp.annotate(None, genotypes, checkpoint="saved.h5", **settings).save("packed.h5")
    packed = bp.load("packed.h5")
    assert packed.posterior.packing.size > plain.posterior.packing.size == 0
    assert packed.verdict == plain.verdict
    np.testing.assert_array_equal(packed.denoised(), plain.denoised())
    for name in ("clades", "query"):
        assert tables_of(packed)[name].equals(tables_of(plain)[name])
    assert packed.order().equals(plain.order())
