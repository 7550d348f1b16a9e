"""The learned model's moves against the sum over all trees, with fixed parameters."""

from dataclasses import replace

import pytest

from dendropy_bipart.engines.chain.learned.model import LearnedModel

from .cases import CASES, DOUBLETS, FIVE, LOSSY, largest_score, marginals, model_of
from .running import mix_of, run_moves

# No move reaches every state alone, so each gets as little help as will do.
HELP = {"origins": 0.3, "weights": 1, "urn": 0.5}
MIXES = {
    "cells": HELP | {"cells": 1},
    "clades": HELP | {"clades": 6},
    "regrafts": {"origins": 1, "weights": 0.3, "regions": 1, "regrafts": 2, "cuts": 0.2},
    "interchanges": {"origins": 1, "weights": 1, "urn": 0.05, "interchanges": 3},
    "subclones": HELP | {"subclones": 4},
    "twigs": HELP | {"twigs": 8, "cells": 0.1},
    "misfits": HELP | {"misfits": 12, "cells": 0.1},
}


def states_of(case, mix, sweeps=160_000):
    model = model_of(case, LearnedModel)
    replica = model.first_replica()
    replica["parameters"][6:10] = case.concentrations
    mix = mix_of(**mix | {"doublets": 0.6 * case.doublets, "deletions": 1.0 * (case.n_deletions > 0)})
    return run_moves(model, replica, mix, sweeps + 1000, seed=1, power=case.power)[0]["state"][1000:]


@pytest.mark.parametrize("move", MIXES)
@pytest.mark.parametrize("name", CASES)
def test_each_move_samples_the_literal_posterior(name, move):
    assert largest_score(CASES[name], states_of(CASES[name], MIXES[move])) < 4.5


def test_deletions_that_are_mostly_tiny():
    case = replace(LOSSY, deletion_prior=(0.05, 1.5))
    assert largest_score(case, states_of(case, MIXES["cells"])) < 4.5


@pytest.mark.parametrize("move", ["misfits", "twigs"])
def test_a_mutation_that_two_or_three_cells_have_often_lost(move):
    case = replace(LOSSY, q=((1, 1), (1, 1), (1, 0), (1, 0), (1, 0.4)), concentrations=(0.1, 0.1, 2, 0.5))
    assert 0.2 < marginals(case)["deleted", 1] < 0.8
    assert largest_score(case, states_of(case, MIXES[move])) < 4.5


def test_the_cases_have_doublets_and_losses():
    assert 0.1 < marginals(DOUBLETS)["doublet", 2] < 0.9
    assert 0.1 < marginals(LOSSY)["deleted", 1] < 0.9


@pytest.mark.parametrize("change", [{"least_calls": 1}, {"concentrations": (0.7, 0.5, 1.3, 0.6)}])
def test_a_slightly_different_model_is_told_apart(change):
    assert largest_score(replace(FIVE, **change), states_of(FIVE, MIXES["regrafts"])) > 6
