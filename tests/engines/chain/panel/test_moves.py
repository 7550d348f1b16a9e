"""The panel sampler against the sum over all trees, and against the general sampler where rates are learned."""

from dataclasses import replace

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.panel.records import MIX
from dendropy_bipart.engines.chain.panel.widening import widen
from dendropy_bipart.model.soft_calls import SoftCalls

from ..learned.cases import CASES, largest_score, model_of
from ..learned.running import run_moves
from .comparing import batch_means, largest_gap, lossy_model

HELP = {"in_place": 1, "origins": 0.3, "sites": 0.3, "cells": 0.1}
MIXES = {
    "marks": HELP | {"origins": 1, "sites": 1, "companies": 2},
    "cells and nodes": HELP | {"cells": 1, "nodes": 8},
    "summed": {"in_place": 1, "sites": 0.3, "cells": 0.1, "summed": 3, "ladder": 2, "heated": 1},
}
SUMMED = {"summed": 6, "ladder": 2, "heated": 0.7, "in_place": 0.05, "concentrations": 4}
SUMMED |= dict.fromkeys(("origins", "qualities", "trunk", "rates"), 0)
"""As for thousands of cells. With no move in place, rare states would last for longer than a batch."""


@pytest.mark.parametrize(
    ("name", "move"),
    [
        ("doublets", "marks"),
        ("four", "marks"),
        ("lossy", "cells and nodes"),
        ("doublets", "cells and nodes"),
        ("lossy", "summed"),
        ("one doublet", "summed"),
    ],
)
def test_each_move_samples_the_literal_posterior(name, move):
    case, mix = CASES[name], np.zeros(1, MIX)
    model = model_of(case, PanelModel)
    replica = model.first_replica()
    replica["parameters"][-4:] = case.concentrations
    for key, amount in (MIXES[move] | {"doublets": case.doublets}).items():
        mix[key] = amount
    # Among so few cells the stand-in is poor, and the summed move reaches some states seldom and for long spells.
    n_states, thinning = (801_000, 3 if name == "lossy" else 1) if move == "summed" else (201_000, 1)
    states = run_moves(model, replica, mix, n_states * thinning, seed=1, thinning=thinning)[0]["state"][1000:]
    assert largest_score(case, widen(states, *np.shape(case.q), case.n_deletions)) < 4.5


def soft_panel(n_cells=24):
    """Four mutations, with doubtful and missing entries, a likely stray, and one in few cells."""
    calls = bp.simulate(n_cells, 4, clones=3, fn=0.15, fp=0.03, missing=0.1, seed=5).calls.to_numpy(float)
    rng = np.random.default_rng(1)
    calls[:, 2], calls[:, 3] = rng.random(n_cells) < 0.4, np.arange(n_cells) < 2
    doubt = np.where(rng.random(calls.shape) < 0.3, 0.4 * rng.random(calls.shape), 0)
    return SoftCalls(np.where(calls == 3, np.nan, np.abs(calls - doubt)), np.full(4, 0.02), np.full(4, 0.2))


@pytest.fixture(scope="module")
def general():
    return batch_means(lossy_model(LearnedModel, soft_panel()), 48_000, {})


@pytest.mark.parametrize(
    "amounts",
    [
        {},
        {"trunk": 1, "origins": 0.1},
        {"qualities": 3, "rates": 0.3},
        {"origins": 8, "companies": 0, "ridges": 0, "trunk": 0, "rates": 0.3},
        SUMMED,
    ],
    ids=["in place", "trunk", "qualities", "refits", "summed"],
)
def test_with_learned_rates_it_agrees_with_the_general_sampler(general, amounts):
    assert largest_gap(general, batch_means(lossy_model(PanelModel, soft_panel()), 80_000, amounts)) < 4.5


def test_a_different_prior_is_told_apart(general):
    other = replace(soft_panel(), fn=np.full(4, 0.05))
    assert largest_gap(general, batch_means(lossy_model(PanelModel, other), 16_000, {})) > 6


def test_more_mutations_than_a_word_holds():
    """Clones that differ only in mutations past the 64th are found, with every cell."""
    truth = np.zeros((240, 70), bool)
    truth[:, :64], truth[:80, 64:67], truth[80:160, 67:] = True, True, True
    calls = truth.copy()
    calls[:, :64] = np.random.default_rng(0).random((240, 64)) > 0.004
    support = bp.annotate(None, bp.Genotypes.from_calls(calls), seed=1, precision=0.1, runs=4)
    clones = support.findings.clones
    assert type(support.posterior).__name__ == "PanelPosterior"
    assert clones.parent.tolist() == [-1, 0, 1, 1]
    assert len({*clones.of_mutation[64:67]}) == len({*clones.of_mutation[67:]}) == 1
    assert clones.of_cell.tolist() == np.repeat(clones.of_mutation[[64, 67, 0]], 80).tolist()
    assert support.clades["n_cells"][support.nodes.non_trivial].tolist() == [80, 80]


def test_a_resumed_panel_on_one_thread_gives_what_an_unbroken_one_does(folder):
    genotypes = bp.simulate(500, 4, clones=3, fn=0.1, seed=3).genotypes
    settings = {"seed": 1, "precision": 0.1, "runs": 4}
    whole = bp.annotate(None, genotypes, threads=2, **settings)
    assert whole.converged
    assert whole.posterior.mixes["summed"] > 0
    assert not bp.annotate(None, genotypes, checkpoint="saved.h5", max_time=0.2, **settings).converged
    resumed = bp.annotate(None, genotypes, checkpoint="saved.h5", threads=1, **settings)
    np.testing.assert_array_equal(resumed.posterior.states, whole.posterior.states)
    whole.save("whole.h5")
    stored = bp.load("whole.h5").findings.clones
    np.testing.assert_array_equal(stored.cell_probability.value, whole.findings.clones.cell_probability.value)
