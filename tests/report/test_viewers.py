"""Our files in the programs that people open them with, and our own figure and report."""

import base64
import html
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import toytree
from Bio import Phylo

import dendropy_bipart as bp
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.trees.nodes import build_tree, match_tree

from ..helpers import clades_of, command, figtree_labels, leaves_below

PLAIN = ["c_1", "c-2", "c.3", "4", "005", "c6", "c7"]
AWKWARD = ["a:b", "c,d", "it's", "(e) [f]", "g h", "é_ü", '<b>"$x$"</b>']


def result(names):
    data = bp.simulate(7, 12, fp=0.01, fn=0.2, missing=0.2, seed=3)
    genotypes = bp.Genotypes(
        data.genotypes.log_odds, names, [f"{name}|{j}" for j, name in enumerate((names * 2)[:12])]
    )
    support = bp.annotate(
        build_tree(match_tree(data.tree, data.genotypes), names), genotypes, model="published"
    )
    inner = support.tree.internal_nodes(exclude_seed_node=True)
    return support, {leaves_below(node): node.annotations.get_value("bipart_support") for node in inner}


def unquoted(name):
    return name[1:-1].replace("''", "'") if name.startswith("'") else name


def by_ete(path):
    with path.open() as file:
        inner = [
            node
            for node in pytest.importorskip("ete4").Tree(file, parser=1).descendants()
            if not node.is_leaf
        ]
    return {frozenset(node.leaf_names()): node.props.get("bipart_support", node.name) for node in inner}


def by_toytree(path):
    tree, names = toytree.tree(str(path)), [leaf.taxon.label for leaf in bp.read_tree(path).leaf_node_iter()]
    for label, name in zip(
        tree.get_tip_labels(), names, strict=True
    ):  # It makes punctuation in names into _.
        assert re.sub(r"\W|_", "", label) == re.sub(r"\W|_", "", name)
    inner = [node for node in tree.traverse() if not (node.is_leaf() or node.is_root())]
    return {
        frozenset(names[leaf.idx] for leaf in node.get_leaves()): getattr(
            node, "bipart_support", node.support
        )
        for node in inner
    }


def by_biopython(path):
    inner = Phylo.read(path, "nexus" if path.suffix == ".nex" else "newick").get_nonterminals()[1:]
    return {
        frozenset(unquoted(leaf.name) for leaf in node.get_terminals()): re.search(
            r"bipart_support=([^,:]+)", node.comment
        )[1]
        if node.comment
        else node.confidence
        for node in inner
    }


def by_us(path):
    inner = bp.read_tree(path).internal_nodes(exclude_seed_node=True)
    return {leaves_below(node): node.annotations.get_value("bipart_support", node.label) for node in inner}


READERS = [
    (by_ete, "nhx"),
    (by_ete, "nwk"),
    (by_toytree, "nex"),
    *((r, e) for r in (by_biopython, by_us) for e in ("nex", "nhx", "nwk")),
]


@pytest.mark.parametrize("names", [PLAIN, AWKWARD], ids=["plain", "awkward"])
@pytest.mark.parametrize(("reader", "ending"), READERS)
def test_each_value_is_on_the_right_clade(folder, reader, ending, names):
    support, expected = result(names)
    support.write(f"out.{ending}")
    found = reader(folder / f"out.{ending}")
    assert {clade: float(value) for clade, value in found.items()} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("names", [PLAIN, AWKWARD], ids=["plain", "awkward"])
def test_figtree_draws_each_value_at_its_clade(folder, names):
    support, expected = result(names)
    support.write("out.nex")
    labels = figtree_labels("out.nex")
    heights = {}
    for node in support.tree.postorder_node_iter():  # FigTree puts a node midway between its children.
        children = [heights[child] for child in node.child_nodes()]
        heights[node] = (
            np.mean(children) if children else next(y for text, y in labels if text == node.taxon.label)
        )
        if (value := expected.get(leaves_below(node))) is not None:
            assert any(
                abs(y - heights[node]) < 3 and abs(float(text) - value) < 6e-4
                for text, y in labels
                if text not in names
            )


@pytest.mark.parametrize("ending", ["nex", "nhx"])
def test_our_annotations_come_back_as_numbers(folder, ending):
    support, _ = result(AWKWARD)
    support.write(f"out.{ending}")
    for node, original in zip(bp.read_tree(f"out.{ending}"), support.tree, strict=True):
        for key in ("bipart_probabilities", "bipart_expected_mutations"):
            assert node.annotations.get_value(key, []) == pytest.approx(
                original.annotations.get_value(key, []), rel=1e-9
            )
        names = node.annotations.get_value("bipart_mutations", [])
        assert len(names) == len(original.annotations.get_value("bipart_probabilities", []))
    assert max(len(node.annotations.get_value("bipart_mutations", [])) for node in support.tree) > 1


def test_collapse_contracts_weak_clades_and_keeps_distances(folder):
    support, expected = result(PLAIN)
    support.write("whole.nex")
    support.write("part.nex", collapse=0.5)
    whole, part = bp.read_tree("whole.nex"), bp.read_tree("part.nex")
    strong = {clade for clade, value in expected.items() if value >= 0.5}
    assert 0 < len(strong) < len(expected)
    assert clades_of(part) == strong | {frozenset(PLAIN)}
    assert part.calc_node_root_distances() == pytest.approx(whole.calc_node_root_distances())


def svg_texts(data):
    return {
        "".join(item.itertext())
        for item in ElementTree.fromstring(data).iter("{http://www.w3.org/2000/svg}text")
    }


def test_the_figure(folder):
    support, _ = result(AWKWARD)
    support.save("out.h5")
    for ending, start in (("pdf", b"%PDF"), ("png", b"\x89PNG"), ("svg", b"<?xml")):
        assert command("plot", "out.h5", "-o", f"figure.{ending}").code == 0
        assert (folder / f"figure.{ending}").read_bytes().startswith(start)
    assert {*AWKWARD, *support.genotypes.mutations} <= svg_texts((folder / "figure.svg").read_bytes())
    matrix = support.plot().axes[1]
    rows, columns = (
        [label.get_text() for label in labels]
        for labels in (matrix.get_yticklabels(), matrix.get_xticklabels())
    )
    assert rows == [leaf.taxon.label for leaf in support.tree.leaf_node_iter()]
    shown = np.ix_(support.genotypes.cell_names.find(rows), support.genotypes.mutation_names.find(columns))
    greys = matplotlib.colormaps["Greys"](1 / (1 + np.exp(-support.genotypes.log_odds[shown])))
    np.testing.assert_allclose(matrix.images[0].get_array(), greys[..., :3], atol=0.01)


@pytest.mark.parametrize("method", ["exact", "mcmc", "bclt"])
def test_the_report(folder, method):
    genotypes, tree = result(AWKWARD)[0].genotypes, result(AWKWARD)[0].tree
    support = bp.annotate(tree, genotypes, model="published", method=method, seed=1)
    support.write("out.nex", report=True)
    page, tags = (folder / "out.html").read_text(), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    assert not tags & {"b", "link"}
    assert html.escape(support.posterior.verdict()) in page
    for picture in re.findall(r'base64,([^"]+)', page) or [""]:
        assert set(AWKWARD) <= svg_texts(base64.b64decode(picture))
    clades, mutations = (
        re.findall(r"<tr><td>(.*?)</td></tr>", table) for table in page.split("<table>")[-2:]
    )
    assert clades[-1].startswith(support.clades["node"][support.clades["support"].idxmin()] + "<")
    weakest = support.mutations.loc[support.mutations["probability"].idxmin()]
    assert html.escape(weakest["mutation"]) in mutations[0]
    columns = np.arange(12)
    found = support.posterior.pairs(support.posterior.favourites(columns), columns).value
    every = (np.arange(128)[:, None] >> np.arange(7) & 1).astype(bool)
    np.testing.assert_allclose(
        found, support.posterior.values(CellSets.from_rows(every)).probability.value.max(axis=0), atol=0.03
    )


@pytest.mark.parametrize("n", [1, 2, 300])
def test_figures_of_any_size(folder, n):
    data = bp.simulate(n, 120, fp=0.001, fn=0.1, seed=1)
    bp.annotate(data.tree, data.genotypes, model="published", max_time=0.01 if n > 2 else 10).write(
        "out.nex", report=True
    )
    assert ("Not converged" in (folder / "out.html").read_text()) == (n > 2)
