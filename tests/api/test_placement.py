"""No place is named for a mutation, and no bare number is given, that the result does not back."""

import re
from dataclasses import replace

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.report.page import report_html

from ..helpers import read_tsv, tree_of

CELLS = "abcde"
# ((a,b) n1, (c,(d,e) n3) n2) root
TREE = "((a,b),(c,(d,e)));"
COLUMNS = {
    "sure": [30, 30, -30, -30, -30],
    "torn": [-30, -30, 0.5, 30, 30],
    "across": [30, 30, 30, -30, 30],
}


def result(columns=COLUMNS, **settings):
    genotypes = bp.Genotypes(np.transpose(list(columns.values())), list(CELLS), list(columns))
    return bp.annotate(tree_of(TREE), genotypes, method="exact", **settings)


@pytest.fixture
def support():
    """The tree has no node for `across`."""
    return result({"sure": COLUMNS["sure"], "across": COLUMNS["across"]})


def test_the_table_names_only_fair_nodes(folder, support):
    support.write("out.nex")
    table = read_tsv("out.mutations.tsv").fillna("").set_index("mutation")
    assert table[["node", "runner_up"]].to_numpy().tolist() == [["n1", ""], ["", ""]]
    assert 0 < table["probability"]["across"] < 1e-9
    assert table["no_node_probability"]["across"] == pytest.approx(1)


@pytest.mark.parametrize(("chance", "runner_up"), [(0.051, "n2"), (0.049, None)])
def test_the_threshold(chance, runner_up):
    # With one mutation, f is the product of the entries' probabilities.
    row = result({"m": [-40, -40, np.log(chance / (1 - chance)), 40, 40]}).mutations.iloc[0]
    assert (row["node"], row["runner_up"]) == ("n3", runner_up)
    assert row["runner_up_probability"] == pytest.approx(chance)


def test_the_tree_lists_only_fair_mutations(folder, support):
    support.write("out.nex")
    for tree in (support.tree, bp.read_tree("out.nex")):
        listed = [node.annotations.get_value("bipart_mutations") for node in tree]
        assert [names for names in listed if names is not None] == [["sure"]]


def test_the_report_names_only_fair_nodes(support):
    row = re.search(r"<tr><td><span>across</span></td>(.*)</tr>", report_html(support))[1]
    assert re.findall("<td>(.*?)</td>", row)[::2] == ["none", "off the tree", "<span>1.000</span>"]
    # n3 has 0.91, and no other node reaches 0.05.
    page = report_html(result({"m": [-3.5, -3.5, -3.5, 30, 30]}))
    assert re.search(r"<span>m</span></td><td>n3</td><td>.*?</td><td>none</td><td></td><td></td>", page)


def test_the_figure_names_no_leading_mutation_for_a_hopeless_node():
    columns = {f"{name}{number}": COLUMNS[name] for name in ("sure", "across") for number in range(60)}
    labels = result(columns).plot().axes[1].get_xticklabels()
    assert [label.get_text()[:4] for label in labels] == ["sure"]


def test_an_unconverged_value_raises_and_the_tables_keep_it(folder):
    result(tolerance=1e-300).save("out.h5")  # Rounding alone is larger.
    support = bp.load("out.h5")
    with pytest.raises(bp.Unfinished, match=r"probability is short.*--tolerance"):
        support.probability(["a", "b"], "sure")
    with pytest.raises(bp.Unfinished, match="support is short"):
        support.clade_support(["a", "b"])
    assert np.isnan(support.clade_support(["a"]))
    for table in (support.query([(["a", "b"], "sure")]), support.clades, support.mutations):
        assert not table["converged"].any()
    assert not support.plot().axes[1].patches[1:]  # The first is the frame.


def test_each_value_is_judged_on_its_own(support):
    """A run stops when its tree's clades are accurate, which another set of cells may not be."""
    doubtful = replace(support, posterior=replace(support.posterior, tolerance=1e-300))
    assert doubtful.converged
    with pytest.raises(bp.Unfinished, match="Annotate a tree that has this clade"):
        doubtful.clade_support(["a", "c"])
