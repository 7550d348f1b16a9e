"""The Python interface, and stored results."""

import subprocess
import sys

import dendropy
import h5py
import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input

from ..helpers import clades_of, contents, leaves_below, tree_of


@pytest.fixture
def data():
    return bp.simulate(6, 30, fp=0.01, fn=0.2, missing=0.2, seed=1)


def annotations(node):
    return {item.name: item.value for item in node.annotations}


def test_each_value_is_on_its_own_node(data):
    support = bp.annotate(data.tree, data.genotypes, model="published")
    for node in data.tree:
        found, clade = annotations(node), leaves_below(node)
        f = {name: support.probability(clade, name) for name in data.genotypes.mutations}
        assert found["bipart_expected_mutations"] == pytest.approx(sum(f.values()))
        assert found.get("bipart_probabilities", []) == [
            p for p in sorted(f.values(), reverse=True)[:10] if p >= 0.05
        ]
        assert found.get("bipart_probabilities", []) == [
            f[name] for name in found.get("bipart_mutations", [])
        ]
        if 1 < len(clade) < 6:
            assert (found["bipart_support"], found["bipart_se"]) == (support.clade_support(clade), 0)
        else:
            assert "bipart_support" not in found


def test_the_mutations_table(data):
    support = bp.annotate(data.tree, data.genotypes, model="published")
    cells = dict(zip(support.clades["node"], support.clades["cells"].str.split(","), strict=True))
    for row in support.mutations.itertuples():
        f = {node: support.probability(clade, row.mutation) for node, clade in cells.items()}
        assert [row.probability, row.runner_up_probability] == sorted(f.values(), reverse=True)[:2]
        for node, probability in ((row.node, row.probability), (row.runner_up, row.runner_up_probability)):
            assert f.get(node) == (probability if probability >= 0.05 else None)
        assert row.node is None or row.node != row.runner_up
        assert row.no_node_probability == pytest.approx(1 - sum(f.values()))


def test_the_tree_is_kept_and_only_our_keys_are_replaced(data):
    text = "(((cell_1:1,cell_2:2)x[&rate=3]:4,((cell_3,cell_4,cell_5)),cell_6));"
    tree = dendropy.Tree.get(data=text, schema="newick")
    before = tree.as_string("newick")
    bp.annotate(tree, bp.simulate(6, 5, fp=0.1, fn=0.1, seed=2).genotypes, model="published")
    support = bp.annotate(tree, data.genotypes, model="published")
    assert (tree.as_string("newick"), tree.is_rooted) == (before, None)
    node = tree.find_node_with_label("x")
    assert len(node.annotations) == len(annotations(node))
    assert annotations(node)["rate"] == "3"
    assert annotations(node)["bipart_support"] == support.clade_support(["cell_1", "cell_2"])
    assert len(support.clades) == 9  # One-child nodes repeat a clade, and get no row.


@pytest.mark.parametrize("text", ["a;", "(a);", "(a,b);"])
def test_one_and_two_cells(folder, text):
    names = [leaf.taxon.label for leaf in tree_of(text).leaf_node_iter()]
    genotypes = bp.Genotypes.from_probabilities(np.full((len(names), 2), 0.75), cells=names)
    for tree in (tree_of(text), None):
        bp.annotate(tree, genotypes, model="published").write("out.nex", force=True)
        assert bp.load("out.h5").probability(names, "1") == pytest.approx(0.75 ** len(names))


def test_a_cell_named_like_an_inner_node():
    genotypes = bp.Genotypes(np.ones((3, 1)), ["root", "n1", "c"], ["m"])
    assert bp.annotate(tree_of("((root,n1),c);"), genotypes, model="published").clades["node"].is_unique


def test_save_and_load(folder, data):
    support = bp.annotate(data.tree, data.genotypes, model="published")
    data.tree.prune_taxa_with_labels(["cell_1"])  # What the user does to the tree later is their own affair.
    support.save("out.h5")
    loaded = bp.load("out.h5")
    pd.testing.assert_frame_equal(loaded.clades, support.clades, check_exact=True)
    pd.testing.assert_frame_equal(loaded.mutations, support.mutations, check_exact=True)
    assert loaded.probability(["cell_1", "cell_6"], "mut_2") == support.probability(
        ["cell_1", "cell_6"], "mut_2"
    )
    assert len(clades_of(loaded.tree)) == 5
    with h5py.File("out.h5") as file:
        assert file.attrs["log_z"] == support.log_z
    with pytest.raises(bp.InputError, match="exists"):
        support.save("out.h5")


@pytest.mark.parametrize("given", [True, False])
def test_a_run_can_be_replayed_from_its_file(folder, data, given):
    bp.annotate(data.tree if given else None, data.genotypes, tolerance=1e-7).save("out.h5")
    stored, (genotypes, tree) = bp.load("out.h5"), read_input("out.h5")
    assert (tree is not None) == given
    replay = bp.annotate(tree, genotypes, **stored.provenance["settings"])
    pd.testing.assert_frame_equal(replay.clades, stored.clades, rtol=1e-10)


def test_a_failed_write_leaves_the_earlier_result(folder, data, monkeypatch):
    support = bp.annotate(data.tree, data.genotypes, model="published")
    support.write("out.nex")
    before = contents(folder)

    def full_disk(*arguments):
        raise OSError(28, "full")

    monkeypatch.setattr("dendropy_bipart.report.files.write_result", full_disk)
    with pytest.raises(bp.InputError, match="No space left"):
        bp.annotate(None, data.genotypes, model="published").write("out.nex", force=True)
    assert contents(folder) == before


def test_simulated_noise_has_the_rates_asked_for():
    data = bp.simulate(40, 5000, fp=0.05, fn=0.3, missing=0.25, seed=3)
    truth, calls = data.truth.to_numpy(), data.calls.to_numpy()
    assert (calls == 3).mean() == pytest.approx(0.25, abs=0.005)
    assert calls[(truth == 0) & (calls != 3)].mean() == pytest.approx(0.05, abs=0.003)
    assert calls[(truth == 1) & (calls != 3)].mean() == pytest.approx(0.7, abs=0.012)
    carriers = {frozenset(data.truth.index[column == 1]) for column in truth.T}
    assert carriers == {leaves_below(node) for node in data.tree}


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys; from dendropy_bipart.cli import app; app(['annotate', '--help'], standalone_mode=False); "
        "sys.exit(str({'numba', 'cupy', 'mpi4py', 'matplotlib'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Usage" in done.stdout
    assert done.stderr.strip() == "set()"
