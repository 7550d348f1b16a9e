"""The states that runs start from, and the prior weight by which warm-up compares them."""

import numpy as np
import pytest
from scipy.special import beta

from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.panel.model import PanelModel

from . import literal
from .cases import model_of

CASE = literal.Case(np.eye(5), doublets=True)


def matrix_of(clades):
    return np.array([[cell in clade for clade in (*clades, *[()] * 5)[:5]] for cell in range(5)])


def log_prior(model, replica):
    return model.log_priors(model.as_kept(np.array([[replica]]))).item()


def share_of_trees(n_leaves, clades):
    trees = list(literal.binary_trees(list(range(n_leaves))))
    return np.mean([all(frozenset(clade) in tree for clade in clades) for tree in trees])


@pytest.mark.parametrize("kind", [LearnedModel, PanelModel])
@pytest.mark.parametrize(
    "clades",
    [[(3, 4)], [(0, 1), (0, 1, 2), (0, 1), (2,)], [(1, 3), (0, 1, 2, 3, 4), (0, 2, 4), (4,), (0, 4)]],
)
def test_the_prior_of_a_start_is_the_share_of_the_trees_that_fit_it(kind, clades):
    model = model_of(CASE, kind)
    start, star = (log_prior(model, model.replica_of(matrix_of(given))) for given in (clades, []))
    assert np.exp(start - star) == pytest.approx(share_of_trees(5, clades))


@pytest.mark.parametrize("kind", [LearnedModel, PanelModel])
def test_a_doublet_counts_for_both_orders_of_its_halves(kind):
    model, (doublets, singlets) = model_of(CASE, kind), literal.DOUBLET_PRIOR
    replica = model.replica_of(matrix_of([(0, 1)]))
    single = log_prior(model, replica)
    replica["state"][5] = replica["state"][4]
    odds = beta(doublets + 1, singlets + 4) / beta(doublets, singlets + 5)
    trees = share_of_trees(6, [(0, 1)]) / share_of_trees(5, [(0, 1)])
    assert np.exp(log_prior(model, replica) - single) == pytest.approx(2 * odds * trees)
