"""Weighted Robinson-Foulds distances and the permutation test."""

import random
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binom

from dendropy_bipart.errors import InputError
from dendropy_bipart.recombination import correlation_test, read_supports, weighted_rf

from . import literal
from .literal import REFERENCE, close, parse

BLOCK = REFERENCE["weighted_rf"]


def supported_tree(draw, taxa=8):
    """A random tree with support, which may lack taxa and may have polytomies."""
    tree = parse(literal.random_newick(taxa, draw))
    tree.prune_taxa_with_labels(draw.sample([f"t{i}" for i in range(taxa)], draw.choice([0, 0, 1, 3])))
    for node in tree.internal_nodes(exclude_seed_node=True):
        node.label = str(draw.choice([0, 1, draw.random(), draw.random()]))
        if draw.random() < 0.15:
            node.edge.collapse()
    return tree


def test_reference_distances_and_test():
    trees = [parse(text) for text in BLOCK["trees"]]
    assert weighted_rf(trees) == close(np.array(BLOCK["wRF"]))
    table = correlation_test(trees, max_lag=3, permutations=200_000)
    for row, case in zip(table.itertuples(), BLOCK["lags"], strict=True):
        assert (row.lag, row.pairs, row.mean_wrf) == (case["lag"], 6 - case["lag"], close(case["observed"]))
        exact = case["smaller_or_equal"] / case["permutations"]
        assert row.p_value == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 200_000))
    assert list(table["p_holm"]) == close(np.minimum(np.maximum.accumulate(table["p_value"] * [3, 2, 1]), 1))


@pytest.mark.parametrize("seed", range(10))
def test_distances_match_the_definition(seed):
    draw = random.Random(seed)
    trees = [supported_tree(draw) for _ in range(12)]
    expected = np.array([[literal.weighted_rf(one, other) for other in trees] for one in trees])
    assert weighted_rf(trees) == close(expected)


def test_gaps_and_incomparable_pairs_against_all_permutations():
    texts = [*BLOCK["trees"][:4], "((A,B)0.4,C,(X,Y)0.9);", "((A,X)0.6,C,(B,Y)0.8);"]
    trees, positions = [parse(text) for text in texts], [13, 11, 10, 15, 16, 17]
    distances = np.array([[literal.weighted_rf(one, other) for other in trees] for one in trees])
    table = correlation_test(trees, positions=positions, max_lag=6, permutations=100_000)

    def comparable(order, lag):
        pairs = [(i, j) for i, j in permutations(range(6), 2) if positions[j] - positions[i] == lag]
        return [value for i, j in pairs if not np.isnan(value := distances[order[i], order[j]])]

    assert list(table["lag"]) == [lag for lag in range(1, 7) if comparable(range(6), lag)]
    for row in table.itertuples():
        own = comparable(range(6), row.lag)
        means = np.array(
            [np.mean(v) for order in permutations(range(6)) if (v := comparable(order, row.lag))]
        )
        assert (row.pairs, row.mean_wrf) == (len(own), close(np.mean(own)))
        assert row.p_value == pytest.approx((means <= np.mean(own) + 1e-12).mean(), abs=0.007)
        assert row.shuffled_mean_wrf == pytest.approx(means.mean(), abs=0.007)


def null_p_values(replicates, seed, segments=30, permutations=199):
    """Test independent trees at random positions; return p at lag 1, and the least corrected p."""
    draw = random.Random(seed)
    pool = read_supports([supported_tree(draw, 7) for _ in range(300)])
    rows = []
    for replicate in range(replicates):
        trees, positions = draw.choices(pool, k=segments), draw.sample(range(segments * 4 // 3), segments)
        table = correlation_test(
            trees, positions=positions, max_lag=5, permutations=permutations, seed=replicate
        )
        rows.append((table["p_value"][0], table["p_holm"].min()))
    return np.array(rows)


def test_level_under_the_null():
    at_lag_one, corrected = null_p_values(400, seed=0).T
    for level in (0.05, 0.5):
        low, high = binom.interval(0.999, 400, level)
        assert low <= (at_lag_one <= level).sum() <= high
        assert (corrected <= level).sum() <= high


def test_runs_of_one_tree_are_detected_and_ties_count():
    draw = random.Random(1)
    trees = [tree for _ in range(10) for tree in [parse(literal.random_newick(9, draw))] * 3]
    table = correlation_test(read_supports(trees, unweighted=True), max_lag=4, permutations=999)
    assert list(table["p_value"] == 0.001) == [True, True, False, False]
    same = correlation_test([parse(BLOCK["trees"][0])] * 5, permutations=99)
    assert set(same["p_value"]) == {1}
    assert set(same["mean_wrf"]) == {0}


def test_a_split_beside_the_root_counts_once_with_either_label():
    texts = ["((A,B)0.8,(C,(D,E)0.5));", "((A,B)0.8,(C,(D,E)0.5)0.8);", "((A,B),(C,(D,E)0.5)0.8)root;"]
    distances = weighted_rf([parse(text) for text in [*texts, "((A,C)0.3,B,(D,E)0.4);"]])
    assert distances[3, :3] == close([1.1 / 2.0] * 3)


@pytest.mark.parametrize(
    ("text", "options", "supports"),
    [
        ("((A,B)80.5/95,C,(D,E)70/60);", {"label_part": 2}, [95, 60]),
        ("((A,B),C,(D,E)70);", {"missing_support": 0}, [0, 70]),
        ("((A,B)x,C,(D,E));", {"unweighted": True}, [1, 1]),
        ("((A,B)[&prob=0.5],C,(D,E)name[&posterior=0.25]);", {}, [0.5, 0.25]),
    ],
)
def test_ways_to_give_support(text, options, supports):
    assert list(read_supports([parse(text)], **options)[0].splits.values()) == supports


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A,B)80/95,C,(D,E)70/60);", "--label-part"),
        ("((A,B),C,(D,E)0.7);", "no support for 1 of its 2"),
        ("((A,B)node1,C,(D,E)node2);", "'node1', which is not a support"),
        ("((A,B)90,C,(D,E)70);", "one scale"),
    ],
)
def test_unclear_support_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        weighted_rf([parse(BLOCK["trees"][0]), parse(text)])
