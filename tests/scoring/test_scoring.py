"""The batch scorer, on the CPU, on the host as CUDA, and on a real GPU where there is one."""

import sys

import dendropy
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.model.clades import Clades
from dendropy_bipart.scoring.draw import draw_trees, draw_uniforms, merge_clusters, new_cells
from dendropy_bipart.scoring.merges import merges_of, tree_hashes
from dendropy_bipart.scoring.neighbours import neighbour_count, neighbour_hashes, neighbours
from dendropy_bipart.scoring.scorer import Scorer
from dendropy_bipart.trees.nodes import match_tree

from .. import definitions as literal
from ..helpers import RATES, TABLE, as_sets, command


def random_tree(n, seed, keep=1.0):
    data = bp.simulate(n, 1, fp=0, fn=0, seed=seed)
    clades = match_tree(data.tree, data.genotypes)
    sets = clades.sets()[clades.non_trivial]
    return Clades.from_sets(sets[np.random.default_rng(seed).random(len(sets)) < keep])


def clades_in(rows):
    nodes = [frozenset([cell]) for cell in range(len(rows) + 1)]
    for first, second in rows:
        nodes.append(nodes[first] | nodes[max(second, ~second)])
    return frozenset(node for node, row in zip(nodes[len(rows) + 1 :], rows, strict=True) if row[1] >= 0)


@given(st.integers(2, 40), st.integers(0, 999), st.sampled_from([1, 0.5, 0]))
def test_merge_arrays_hold_the_clades(n, seed, keep):
    tree = random_tree(n, seed, keep)
    assert clades_in(merges_of(tree)) == {
        frozenset(np.flatnonzero(row)) for row in tree.sets()[tree.cell < 0].rows()
    }


def test_neighbours_are_the_trees_that_differ_in_one_clade():
    trees = np.array(
        [merges_of(Clades.from_sets(as_sets(t, 6))) for t in literal.lineage_trees(6) if len(t) == 4]
    )
    assert len(set(tree_hashes(trees))) == 945
    clades = [clades_in(tree) for tree in trees]
    for index in range(0, 945, 50):
        expected = [
            tree.tobytes() for tree, held in zip(trees, clades, strict=True) if len(held - clades[index]) == 1
        ]
        assert sorted(
            tree.tobytes() for tree in neighbours(trees, np.full(8, index), np.arange(8))
        ) == sorted(expected)


@pytest.mark.parametrize(("n", "m", "spread"), [(2, 3, 1), (3, 3, 1), (7, 70, 30), (7, 40, 1e4), (37, 33, 2)])
def test_neighbours_are_scored_and_identified_from_their_parent(card, n, m, spread):
    rng = np.random.default_rng(n)
    log_odds = rng.normal(0, spread, (n, m))[:, rng.integers(m, size=3 * m)]
    if spread > 1000:
        log_odds[:, 0] = np.inf, np.inf, *[-np.inf] * 3, 0, 0
    trees = draw_trees(new_generator(n), new_cells(log_odds), 12)[0]
    parents, moves = np.indices((12, neighbour_count(n))).reshape(2, -1)
    built, found = neighbours(trees, parents, moves), Scorer(log_odds, card=card).around(trees)
    np.testing.assert_allclose(found.ravel(), Scorer(log_odds).log_cm(built), rtol=1e-12)
    np.testing.assert_array_equal(neighbour_hashes(trees, parents, moves), tree_hashes(built))
    assert (0 < np.isinf(found).sum() < found.size) == (spread > 1000)


@pytest.mark.parametrize("scale", [1, 110, 1000])
def test_many_columns_that_occur_equally_often(card, scale):
    """A GPU multiplies such columns before it takes a log. At the middle scale that product would underflow."""
    rng = np.random.default_rng(scale)
    log_odds = rng.uniform(0.9, 1, (12, 700)) * rng.permuted(np.tile([[1], [-1]], (6, 700)), axis=0) * scale
    log_odds = np.hstack([log_odds, log_odds[:, :300]])
    trees, scorer = (
        np.array([merges_of(random_tree(12, seed)) for seed in range(3)]),
        Scorer(log_odds, card=card),
    )
    built = neighbours(trees, *np.indices((3, neighbour_count(12))).reshape(2, -1))
    expected = []
    for tree in built:
        clades = [[], *([cell] for cell in range(12)), *map(list, clades_in(tree))]
        log_sums = np.logaddexp.reduce([log_odds[clade].sum(axis=0) for clade in clades])
        expected.append(log_sums.sum() - np.logaddexp(0, log_odds).sum())
    np.testing.assert_allclose(scorer.log_cm(built), expected, rtol=1e-12)
    np.testing.assert_allclose(scorer.around(trees).ravel(), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "device", ["cuda on the host", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize(("n", "m", "spread"), [(1, 2, 1), (2, 2, 1), (12, 5, 0), (9, 75, 3), (35, 20, 3)])
def test_a_gpu_draws_the_same_trees(card, n, m, spread):
    rng = np.random.default_rng(n)
    log_odds = rng.normal(0, spread, (n, m))[:, rng.integers(m, size=3 * m)]
    cells = new_cells(log_odds)
    uniforms = draw_uniforms(new_generator(n), cells, 200 // n)
    found, wanted = Scorer(log_odds, card=card).merger(cells)(uniforms), merge_clusters(cells, uniforms)
    np.testing.assert_array_equal(found.rows, wanted.rows)
    np.testing.assert_allclose(found.steps, wanted.steps, rtol=1e-10)


@pytest.mark.parametrize(("n", "m", "keep"), [(1, 3, 1), (2, 3, 1), (6, 5, 1), (9, 70, 0.6), (24, 33, 1)])
def test_against_the_tensor_form(card, n, m, keep):
    rng = np.random.default_rng(n)
    p = rng.uniform(0.02, 0.98, (n, m))[:, rng.integers(m, size=m + 10)]
    trees, offsets = [random_tree(n, seed, keep) for seed in range(40)], rng.normal(size=40)
    asked = np.vstack([trees[0].sets().rows(), trees[1].sets().rows(), np.zeros(n, bool)])
    log_cm, f, support = np.zeros(40), np.zeros((40, len(asked), m + 10)), np.zeros((40, len(asked)))
    for index, tree in enumerate(trees):
        matrix = np.vstack([tree.sets().rows(), np.zeros(n)])
        w = literal.tensor_form(p, matrix)
        log_cm[index] = np.log(w.sum(axis=0)).sum()
        f[index] = (asked[:, None] == matrix).all(axis=2) @ w / w.sum(axis=0)
        support[index] = -np.expm1(np.log1p(-f[index]).sum(axis=1))
    weights = np.exp(log_cm + offsets - (log_cm + offsets).max())
    found = Scorer(np.log(p / (1 - p)), card=card).averager(CellSets.from_rows(asked))(
        np.array([merges_of(t) for t in trees]), offsets
    )
    np.testing.assert_allclose(found.log_cm, log_cm, rtol=1e-10, atol=1e-13)
    np.testing.assert_allclose(found.probability, np.average(f, axis=0, weights=weights), rtol=1e-10)
    real = ~np.isin(asked.sum(axis=1), (0, 1, n))
    np.testing.assert_allclose(
        found.support[real], np.average(support, axis=0, weights=weights)[real], rtol=1e-10
    )


def test_extreme_odds_and_certain_entries(card):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=(5, 6)) * [1, 1, 200, 1e4, 1e4, 1]
    log_odds[:3, 5] = np.inf, np.inf, -np.inf
    w, trees = literal.precise_weights(log_odds), literal.lineage_trees(5)
    cm = [literal.consistent(w, tree, range(6)) for tree in trees]
    merges = np.array([merges_of(Clades.from_sets(as_sets(tree, 5))) for tree in trees])
    found = Scorer(log_odds, card=card).averager(as_sets(w, 5))(merges, np.zeros(len(trees)))
    assert 0 < cm.count(0) < len(cm)
    np.testing.assert_allclose(found.log_cm, [float(mpmath.log(value)) for value in cm], rtol=1e-12)
    for row, clade in enumerate(w):
        holding = [
            (t, c) for t, c in zip(trees, cm, strict=True) if c and clade in t | literal.trivial_clades(5)
        ]
        f = [
            sum(c * w[clade][j] / literal.consistent(w, t, [j]) for t, c in holding) / sum(cm)
            for j in range(6)
        ]
        np.testing.assert_allclose(found.probability[row], np.array(f, float), rtol=1e-10, atol=1e-200)


def test_5000_cells(card):
    log_odds = bp.simulate(5000, 6, fp=0.001, fn=0.2, seed=1).genotypes.log_odds
    trees = [
        random_tree(5000, 1),
        random_tree(5000, 2, 0.5),
        Clades.from_sets(CellSets.from_rows(np.tri(5000, dtype=bool)[1:-1])),
    ]
    expected = []
    for tree in trees:
        running = np.vstack([np.zeros(6), np.cumsum(log_odds[tree.leaf_order].astype(np.longdouble), axis=0)])
        log_sums = np.logaddexp.reduce(
            running[tree.start + tree.size] - running[tree.start], axis=0, initial=0
        )
        expected.append(float(log_sums.sum() - np.logaddexp(0, log_odds).sum()))
    found = Scorer(log_odds, card=card).log_cm(np.array([merges_of(tree) for tree in trees]))
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize("weights", ["distinct", "importance"])
def test_the_tree_sampler_runs_on_the_device(device, weights):
    data = bp.simulate(6, 40, fp=0.001, fn=0.2, missing=0.2, seed=1)
    found, wanted = (
        bp.annotate(data.tree, data.genotypes, method="bclt", seed=1, samples=220, weights=weights, device=d)
        for d in (device, "cpu")
    )
    np.testing.assert_allclose(found.values.probability.value, wanted.values.probability.value, rtol=1e-9)
    assert f"scored on {'the CPU' if device == 'cpu' else 'GPU'}" in found.posterior.verdict()


TREES = ["((c_1,c_2),(c_3,c_4))", "[&R] ((c_1,c_3),c_2,c_4)", "(((c_1,c_2),c_3),c_4)"]


@pytest.fixture
def files(folder):
    (folder / "m.tsv").write_text(TABLE)
    (folder / "t.nwk").write_text("\n".join(TREES))
    (folder / "t.nex").write_text(
        "#NEXUS\nbegin trees;\n" + "".join(f"tree t = {tree};\n" for tree in TREES) + "end;"
    )


def test_the_score_command_and_function(files):
    genotypes = bp.read_genotypes("m.tsv", fp=0.01, fn=0.2)
    clades = [[{0, 1}, {2, 3}], [{0, 2}], [{0, 1}, {0, 1, 2}]]
    w = literal.precise_weights(genotypes.log_odds)
    expected = [
        float(mpmath.log(literal.consistent(w, set(map(frozenset, tree)), range(3)))) for tree in clades
    ]
    tables = [command("score", "m.tsv", name, *RATES).table for name in ("t.nwk", "t.nex")]
    for table in [*tables, bp.score(dendropy.TreeList.get(path="t.nex", schema="nexus"), genotypes)]:
        assert table.to_dict("list") == {
            "tree": [1, 2, 3],
            "log_probability": pytest.approx(expected, rel=1e-12),
        }
    ranked = command("score", "m.tsv", "t.nwk", *RATES, "--best-first")
    assert (ranked.table["tree"].tolist(), "on the CPU" in ranked.err) == (
        list(np.argsort(expected)[::-1] + 1),
        True,
    )


def test_a_bad_tree_is_named_and_nothing_is_printed(files, folder):
    (folder / "t.nwk").write_text("\n".join([*TREES, "(c_1,c_2,c_3)"]))
    outcome = command("score", "m.tsv", "t.nwk", *RATES)
    assert (outcome.code, outcome.out, "t.nwk, tree 4" in outcome.err) == (2, "", True)


def test_asking_for_a_missing_gpu_names_the_remedy(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    outcome = command("score", "m.tsv", "t.nwk", *RATES, "--device", "gpu")
    assert (outcome.code, "'cuda12' or 'cuda13'" in outcome.err) == (2, True)
