"""Every published tree is read against its matrix."""

import re
from pathlib import Path

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input
from dendropy_bipart.io.trees.writing import format_trees
from dendropy_bipart.trees.nodes import match_tree, root_at

from ...helpers import clades_of, command, read_tsv, tree_of

CALLS = "--fp 0.01 --fn 0.2"
HOU = "scite/dataHou18.csv --format scite --fp 6.04e-5 --fn 0.43 --mutation-names scite/dataHou18.geneNames"
SASC = "sasc/MGH36_scs.txt --format sasc --fp 1e-5 --fn sasc/MGH36_fn-rates.txt"
SASC += " --cell-names sasc/MGH36_cell-names.txt --mutation-names sasc/MGH36_snv-names.txt"
SEQUOIA = "sequoia/PD45567_snv_NV_filtered_all.txt --depths sequoia/PD45567_snv_NR_filtered_all.txt"

# The matrix and its options, and the tree's numbers of cells and of clades below the root.
TREES = {
    "compass/AML-59-001_tree.gv": ("compass/AML-59-001_variants.csv", 2657, 5),
    "foetal/scite_input_18pcw_ml0.newick": (f"foetal/scite_input_18pcw.gz --format scite {CALLS}", 234, 232),
    "huntress/Demo_out.CFMatrix": (f"huntress/Demo.SC {CALLS}", 100, None),
    "infscite/infscite_a_ml0.gv": (HOU, 58, None),
    "infscite/infscite_t_ml0.gv": (HOU, 58, 56),
    "sasc/MGH36_scs_mlt.gv": (SASC, 579, None),
    "scistree/example.stdout.txt": ("scistree/example.dat", 4, 2),
    "scistree2/example.dat.genos.imp": ("scistree/example.dat", 4, 2),
    "scistree2/example.stdout.txt": ("scistree/example.dat", 4, 2),
    "scite/scite_a_ml0.gv": (HOU, 58, None),
    "scite/scite_a_ml0.newick": (HOU, 58, None),
    "scite/scite_t_ml0.newick": (HOU, 58, 56),
    "sequoia/PD45567_snv_tree_with_branch_length.tree": (f"{SEQUOIA} --cells tree", 18, 15),
    "sifit/Tree_20cells.newick": (f"sifit/dataset_20cells.txt --format sifit {CALLS}", 20, 18),
    "sphyr/CRC1.SCITE.output": (f"sphyr/CRC1.SPhyR.input {CALLS}", 178, None),
    "sphyr/SPhyR_k0.dot": (f"sphyr/CRC1.SPhyR.input {CALLS}", 178, None),
}


@pytest.fixture
def read(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(real_data / "as-published")

    def read(name, tree=None):
        matrix, *options = TREES[name][0].split()
        outcome = command("pack", matrix, tree or name, *options, "-o", tmp_path / "in.h5", "--force")
        assert outcome.code == 0, outcome.err
        return read_input(tmp_path / "in.h5")

    return read


@pytest.mark.parametrize("name", TREES)
def test_a_tree_fits_its_matrix_better_than_a_shuffled_one(read, name):
    genotypes, tree = read(name)
    _, n_cells, n_clades = TREES[name]
    assert len(genotypes.cells) == n_cells
    assert n_clades in (None, match_tree(tree, genotypes).non_trivial.sum())
    shuffled = bp.Genotypes(
        np.roll(genotypes.log_odds, n_cells // 2, axis=0), genotypes.cells, genotypes.mutations
    )
    own, other = (bp.score([tree], matrix)["log_probability"][0] for matrix in (genotypes, shuffled))
    assert own > other


def test_compass_clones_hold_the_cells_that_its_table_lists(read):
    _, tree = read("compass/AML-59-001_tree.gv")
    table = read_tsv("compass/AML-59-001_cellAssignments.tsv").query("doublet == 'no'")
    subtrees = [range(6), [3, 1, 2, 4, 5], [1, 5], [5], [2, 4], [4]]
    assert clades_of(tree) == {
        frozenset(table["cell"][table["node"].isin(nodes)].astype(str)) for nodes in subtrees
    }


def without(cells, name, folder):
    """A copy of a graph without the lines that match `cells`."""
    (folder / "bare.gv").write_text(re.sub(f".*{cells}.*\n", "", Path(name).read_text()))
    return folder / "bare.gv"


def test_cells_are_attached_where_sasc_attached_them(read, tmp_path):
    name = "sasc/MGH36_scs_mlt.gv"
    theirs, ours = (clades_of(read(name, path)[1]) for path in (name, without('"MGH36-', name, tmp_path)))
    assert (len(theirs), ours) == (26, theirs)


def test_one_tree_of_mutations_in_three_forms(read, tmp_path):
    expected = clades_of(read("scite/scite_a_ml0.newick")[1])
    for name, cells in (("scite/scite_a_ml0.gv", r"-> s\d"), ("infscite/infscite_a_ml0.gv", r"\bs_\d")):
        assert clades_of(read(name, without(cells, name, tmp_path))[1]) == expected


def test_a_published_root_is_found_again(read):
    genotypes, tree = read("sifit/Tree_20cells.newick")
    moved = tree_of(format_trees([tree], "nexus"))
    root_at(moved, [genotypes.cells[0]], genotypes)
    wrong = bp.score([moved], genotypes)["log_probability"][0]
    moved.is_rooted = False
    found, published = bp.score([moved, tree], genotypes)["log_probability"]
    assert wrong + 10 < published == pytest.approx(found)
