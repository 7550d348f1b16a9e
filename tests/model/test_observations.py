"""Genotypes keep what was observed, and calls need rates only where these are taken as known."""

import dataclasses

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input, write_input

from ..helpers import tree_of

CALLS = [[1, 0], [3, 1], [0, np.nan], [1, 1]]


def test_calls_without_rates_use_first_guesses():
    genotypes = bp.read_genotypes(CALLS)
    assert (genotypes.fp, genotypes.fn, genotypes.are_calls) == (None, None, True)
    np.testing.assert_array_equal(genotypes.log_odds, bp.read_genotypes(CALLS, fp=0.01, fn=0.2).log_odds)
    (calls,) = genotypes.observations.arrays
    np.testing.assert_array_equal(calls, np.int8([[1, 0], [3, 1], [0, 3], [1, 1]]), strict=True)


@pytest.mark.parametrize("rates", [{"fp": 0.9}, {"fn": 0.995}])
def test_a_guess_leaves_a_call_as_evidence(rates):
    assert np.sign(bp.Genotypes.from_calls([[1, 0]], **rates).log_odds).tolist() == [[1, -1]]


@pytest.mark.parametrize("rates", [{}, {"fp": 0.1}, {"fn": 0.1}])
def test_what_takes_rates_as_known_needs_both(rates):
    genotypes, tree = bp.read_genotypes(CALLS, **rates), tree_of("((1,2),(3,4));")
    with pytest.raises(bp.InputError, match="calls need both error rates"):
        bp.score([tree], genotypes)
    with pytest.raises(bp.InputError, match="calls need both error rates"):
        bp.annotate(tree, genotypes, method="exact")


def test_counts_are_kept_with_the_values_that_were_given():
    genotypes = bp.read_genotypes([[9, np.nan]], depths=[[300, 5]], model=bp.ReadModel(dropout=0.2))
    np.testing.assert_array_equal(
        genotypes.observations.arrays, np.uint16([[[9, 0]], [[300, 0]]]), strict=True
    )
    assert (genotypes.read_model.given, bp.ReadModel().given) == (("dropout",), ())
    assert dataclasses.replace(genotypes.read_model, read_error=0.1) == bp.ReadModel(read_error=0.1)


def test_observations_follow_selecting_and_pooling():
    genotypes = bp.read_genotypes(CALLS)
    assert genotypes.select(["4", "2"]).observations.arrays[0].tolist() == [[3, 1], [1, 1]]
    pooled = genotypes.pool({"1": "a", "2": "b", "3": "c", "4": "b"})
    assert pooled.pool({"a": "x", "b": "y", "c": "x"}).cluster_of.tolist() == [0, 1, 0, 1]
    chosen = pooled.select(["b", "c"])
    assert chosen.cluster_of.tolist() == [0, 1, 0]
    assert chosen.observations.arrays[0].tolist() == [[3, 1], [0, 3], [1, 1]]


def test_genotypes_with_observations_can_be_stored(tmp_path):
    genotypes = bp.read_genotypes([[9, 0], [1, 4]], depths=[[20, 5], [9, 9]]).pool({"1": "a", "2": "a"})
    write_input(tmp_path / "in.h5", genotypes, None)
    np.testing.assert_array_equal(read_input(tmp_path / "in.h5")[0].log_odds, genotypes.log_odds)
