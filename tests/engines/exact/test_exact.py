"""The exact engine against definitions and reference values."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dendropy_bipart as bp
from dendropy_bipart.model.cell_sets import CellSets

from ... import definitions as literal
from ...helpers import CASES, REFERENCE, as_rows, as_sets, from_log_odds, reference_genotypes, tree_of


def matrices(elements, cells, mutations):
    return arrays(float, st.tuples(cells, mutations), elements=elements, fill=st.nothing())


def solve(log_odds, **settings):
    return bp.annotate(None, from_log_odds(log_odds), method="exact", **settings).posterior


def assert_matches(posterior, expected, columns=None):
    """Within 1e-9, relative for f and log Z, and within the bound that the engine reports."""
    z, f, support = expected
    clades = literal.subsets(range(posterior.n_cells))
    found = posterior.values(as_sets(clades, posterior.n_cells))
    columns = range(len(posterior.column)) if columns is None else columns
    wanted = np.array([[float(f.get((clade, j), 0)) for j in range(len(columns))] for clade in clades])
    np.testing.assert_allclose(found.probability.value[:, columns], wanted, rtol=1e-9, atol=1e-200)
    assert np.abs(found.probability.value[:, columns] - wanted).max() <= posterior.error_bound <= 1e-9
    for clade, value in zip(clades, found.support.value, strict=True):
        if clade in literal.trivial_clades(posterior.n_cells):
            assert math.isnan(value)
        else:
            assert abs(value - support.get(clade, 0)) <= posterior.error_bound
    assert posterior.log_z == pytest.approx(float(mpmath.log(z)), rel=1e-9, abs=1e-13)


def test_three_cells_by_hand():
    # With all P = 1/2, two columns make 64 equally likely matrices. The 6 whose columns are two
    # different pairs conflict. Column 0 is a given pair in 6 of the other 58, and either column in 11.
    support = bp.annotate(
        None, bp.Genotypes.from_probabilities(np.full((3, 2), 0.5), cells="abc"), model="published"
    )
    assert support.log_z == pytest.approx(math.log(58 / 64))
    assert support.probability(["a", "b"], "1") == pytest.approx(6 / 58)
    assert support.probability([], "1") == pytest.approx(8 / 58)
    assert support.clade_support(["a", "b"]) == pytest.approx(11 / 58)


ANY_ODDS = st.one_of(st.floats(-6, 6), st.floats(-1e4, 1e4), st.sampled_from([0.0, 170.0, -170.0, 1e4, -1e4]))


@given(matrices(ANY_ODDS, st.integers(1, 4), st.integers(1, 3)))
def test_brute_force_over_all_matrices(log_odds):
    assert_matches(solve(log_odds), literal.brute_force(literal.precise_weights(log_odds)))


def test_brute_force_on_five_cells():
    log_odds = np.random.default_rng(0).normal(0, 2, (5, 3))
    assert_matches(solve(log_odds), literal.brute_force(literal.precise_weights(log_odds)))


@given(matrices(st.sampled_from([0, 1, 0, 1, 0.3, 0.5]), st.integers(3, 4), st.integers(2, 3)))
def test_certain_entries(p):
    expected = literal.brute_force(literal.weights([[mpmath.mpf(x) for x in row] for row in p]))
    genotypes = bp.Genotypes.from_probabilities(p)
    if expected[0] == 0:
        with pytest.raises(bp.InputError, match="Z = 0"):
            bp.annotate(None, genotypes, model="published")
    else:
        assert_matches(bp.annotate(None, genotypes, model="published").posterior, expected)


def test_a_conflict_that_no_two_mutations_show():
    # The certain carriers link all four cells, so one mutation would have to be in all, and none can be.
    p = np.array([[1, 0.5, 0], [1, 1, 0.5], [0.5, 1, 1], [0, 0, 1]])
    assert all(literal.brute_force(literal.weights(np.delete(p, j, axis=1)))[0] > 0 for j in range(3))
    assert literal.brute_force(literal.weights(p))[0] == 0
    with pytest.raises(bp.InputError, match="'1', '2', '3' conflict"):
        bp.annotate(None, bp.Genotypes.from_probabilities(p), model="published")


@pytest.mark.parametrize("n", [2, 4, 5])
def test_the_papers_algorithms(n):
    genotypes = bp.simulate(n, 6, fp=0.02, fn=0.2, missing=0.2, seed=n).genotypes
    support, w = bp.annotate(None, genotypes, model="published"), literal.precise_weights(genotypes.log_odds)
    trees = literal.lineage_trees(n)
    z = sum(literal.denominator_contribution(w, tree, range(6)) for tree in trees)
    assert support.log_z == pytest.approx(float(mpmath.log(z)), rel=1e-9, abs=1e-13)
    for index, clade in enumerate(literal.subsets(range(n))):
        j = index % 6
        expected = sum(literal.numerator_contribution(w, tree, clade, j) for tree in trees) / z
        found = support.probability([genotypes.cells[i] for i in clade], genotypes.mutations[j])
        assert found == pytest.approx(float(expected), rel=1e-9, abs=0)


SMALL_CASES = [name for name in CASES if int(name.split("_")[-2][1:]) <= 9]


def assert_reference(name, support):
    case = CASES[name]
    assert support.log_z == pytest.approx(case["log_z"], rel=1e-9)
    for pair in case["pairs"]:
        found = support.probability(pair["clade"], pair["mutation"])
        assert found == pytest.approx(pair["probability"], rel=1e-9, abs=0)
    for clade in case.get("clades", []):
        assert support.clade_support(clade["cells"]) == pytest.approx(clade["support"], rel=0, abs=1e-9)
        expected = support.query((clade["cells"], name) for name in support.genotypes.mutations)[
            "probability"
        ].sum()
        assert expected == pytest.approx(clade["expected_mutations"], rel=1e-9)


@pytest.mark.parametrize("name", SMALL_CASES)
def test_reference_values(name):
    tree = bp.read_tree(REFERENCE / CASES[name]["tree"]) if "tree" in CASES[name] else None
    assert_reference(name, bp.annotate(tree, reference_genotypes(name), method="exact"))


@pytest.mark.parametrize("spread", [1, 30, 100, 10_000])
def test_many_columns_of_mixed_size_and_count(spread):
    rng = np.random.default_rng(spread)
    distinct = rng.uniform(-1, 1, (4, 75)) * rng.choice([1, spread], 75)
    counts = rng.choice([1, 1, 2, 3, 6, 37], 75)
    first = np.cumsum(counts) - counts
    expected = literal.signed_sum(literal.precise_weights(distinct), counts.tolist())
    assert_matches(solve(np.repeat(distinct, counts, axis=1)), expected, first)


def test_extreme_columns_whose_conflict_is_a_tie():
    # {0,1} and {1,2} cannot both stand, and each of the ways out costs about 10,000.
    log_odds = np.array([[1e4, -1e4, 0.3], [1e4 - 1, 1e4, -0.2], [-1e4, 1e4 - 0.5, 1.0], [-1e4, -1e4, 0.0]])
    assert_matches(solve(log_odds), literal.brute_force(literal.precise_weights(log_odds)))


def test_100000_repeated_mutations():
    distinct = np.random.default_rng(1).normal(0, 3, (5, 8)) - 9  # Weak enough to leave the tree in doubt.
    counts = [40_000, 32_768, 20_000, 7_000, 227, 3, 1, 1]
    expected = literal.signed_sum(literal.precise_weights(distinct), counts)
    assert any(0.01 < value < 0.99 for value in expected[2].values())
    assert_matches(solve(np.repeat(distinct, counts, axis=1)), expected, np.cumsum(counts) - 1)


def test_100000_distinct_mutations():
    log_odds = np.random.default_rng(2).normal(-7, 1, (4, 100_000))
    p = 1 / (1 + np.exp(-log_odds.astype(np.longdouble)))
    w = {clade: literal.weight(p, clade, slice(None)) for clade in literal.subsets(range(4))}
    z, f = 0, dict.fromkeys(w, 0)
    for tree in literal.lineage_trees(4):
        clades = tree | literal.trivial_clades(4)
        sums = sum(w[clade] for clade in clades)
        term = literal.mu(tree, 4) * sums.prod()
        z += term
        for clade in clades:
            f[clade] = f[clade] + term * w[clade] / sums
    posterior = solve(log_odds)
    found = posterior.values(as_sets(f, 4)).probability.value
    np.testing.assert_allclose(found, np.array(list(f.values())) / z, rtol=1e-9)
    assert posterior.log_z == pytest.approx(float(np.log(z)), rel=1e-9)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-9])
def test_the_worst_cancellation(tolerance):
    # One column cannot conflict, so Z = 1 and f is its own weight, yet the terms add up to 2.6 million.
    log_odds = np.random.default_rng(3).normal(-4, 1, (9, 1))
    posterior = solve(log_odds, tolerance=tolerance)
    w = literal.precise_weights(log_odds)
    found, expected = posterior.values(as_sets(w, 9)), np.array([float(row[0]) for row in w.values()])
    assert np.abs(found.probability.value[:, 0] - expected).max() <= posterior.error_bound <= tolerance
    assert np.nanmax(np.abs(found.support.value - expected)) <= posterior.error_bound
    assert (posterior.error_bound > 1e-9) == (tolerance > 1e-9)  # Only the second needs the careful pass.


def test_supports_on_six_cells_of_weak_data():
    log_odds = np.random.default_rng(4).normal(-1, 1, (6, 2))
    assert_matches(
        solve(np.tile(log_odds, 3)), literal.signed_sum(literal.precise_weights(log_odds), [3, 3]), [0, 1]
    )


@given(matrices(st.floats(-8, 8), st.integers(2, 7), st.integers(1, 40)), st.randoms(use_true_random=False))
def test_f_sums_to_one_and_ignores_the_order_of_cells(log_odds, random):
    n = len(log_odds)
    order, sets = random.sample(range(n), n), as_rows(literal.subsets(range(n)), n)
    straight = solve(log_odds, threads=1).values(CellSets.from_rows(sets))
    shuffled = solve(log_odds[order], threads=3).values(CellSets.from_rows(sets[:, order]))
    np.testing.assert_allclose(straight.probability.value.sum(axis=0), 1, rtol=1e-9)
    np.testing.assert_allclose(shuffled.probability.value, straight.probability.value, rtol=1e-9)
    np.testing.assert_allclose(shuffled.support.value, straight.support.value, rtol=0, atol=1e-9)


def test_majority_tree_holds_the_clades_above_one_half():
    support = bp.annotate(None, reference_genotypes("n8_m50"), model="published")
    sets = as_rows(literal.subsets(range(8)), 8)
    expected = {
        tuple(row) for row in sets[support.posterior.values(CellSets.from_rows(sets)).support.value > 0.5]
    }
    assert expected
    assert {tuple(row) for row in support.nodes.sets()[support.nodes.non_trivial].rows()} == expected


def test_two_conflicting_clades_tied_at_one_half_both_stay_out():
    support = bp.annotate(
        None, bp.Genotypes.from_probabilities(np.tile([[0.5], [1], [0.5]], 300)), model="published"
    )
    assert support.clade_support(["1", "2"]) == pytest.approx(0.5)
    assert not support.nodes.non_trivial.any()


def test_a_job_that_cannot_finish_is_refused_with_a_remedy():
    log_odds = np.random.default_rng(5).normal(size=(63, 50))
    with pytest.raises(bp.InputError, match=r"at most 62 cells.*--method mcmc"):
        solve(log_odds)
    with pytest.raises(bp.InputError, match=r"e\+\d+ trees on 30 cells would take over 1,000 years.*mcmc"):
        solve(log_odds[:30], max_time=math.inf)
    with pytest.raises(bp.InputError, match=r"would take about .*--max-time.*mpirun on [\d,]+ cores"):
        solve(log_odds[:12], max_time=5, tolerance=0)


def test_values_short_of_the_tolerance_stay_off_the_tree():
    tree = tree_of("((c0,c1),c2,c3);")
    support = bp.annotate(tree, from_log_odds(np.full((4, 3), -5.0)), tolerance=1e-17)
    assert not support.converged
    assert not support.mutations["converged"].any()
    assert {item.name for node in tree for item in node.annotations} == {"bipart_node"}


def test_progress_names_the_time_and_reaches_the_end():
    calls = []
    bp.annotate(
        None, reference_genotypes("n8_m50"), model="published", progress=lambda *call: calls.append(call)
    )
    assert "660,032 trees, about" in calls[0][0]
    assert (calls[0][1], calls[-1][1]) == (0, 1)
