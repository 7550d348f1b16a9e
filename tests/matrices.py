"""What the tests of the matrix readers share."""

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input

from .helpers import TESTS, command

FIELD = TESTS / "field"
ERRORS = {"fp": 0.01, "fn": 0.2}
CELLS, MUTATIONS = ("ca", "cb", "cc", "cd", "ce"), ("m1", "m2", "m3", "m4")
CALLS = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0]])
"""Most files under field/ hold these, with at most one entry missing."""


def calls_of(genotypes):
    """1 where an entry speaks for the mutation, 0 where against, and 3 where it is missing."""
    return np.select([genotypes.log_odds > 0, genotypes.log_odds < 0], [1, 0], 3).tolist()


def missing_at(row, column):
    calls = CALLS.copy()
    calls[row, column] = 3
    return calls.tolist()


def assert_has_reads(genotypes, mutant, total):
    expected = bp.ReadModel().from_counts(np.array(mutant, float), np.array(total, float))
    np.testing.assert_allclose(genotypes.log_odds, expected, rtol=1e-12, strict=True)


def packed(*arguments):
    """What the command line reads. The working directory takes the output."""
    outcome = command("pack", *arguments, "-o", "packed.h5", "--force")
    assert outcome.code == 0, outcome.err
    genotypes, _ = read_input("packed.h5")
    assert genotypes.describe() in outcome.err
    return genotypes


def refusal(source, **options):
    with pytest.raises(bp.InputError) as caught:
        bp.read_genotypes(source, **options)
    return str(caught.value)
