"""Reading, matching, editing and writing trees."""

import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.io.trees.writing import format_trees
from dendropy_bipart.model.clades import Clades
from dendropy_bipart.trees.nodes import build_tree, contract, keep_cells, match_tree, root_at

from ..helpers import clades_of, leaves_below, tree_of


def cells(names):
    return bp.Genotypes(np.zeros((len(names), 1)), names, ["m"])


def named_clades(tree, names):
    clades = match_tree(tree, cells(names))
    return {"".join(np.array(list(names))[row]) for row in clades.sets()[clades.non_trivial].rows()}


@pytest.mark.parametrize(
    "text",
    [
        "((a,b),c,(d,e));",
        "((a,b),c,(d,e))",
        "(((a,b),c,(d,e)))\n",
        "\ufeff((((a),b)),c,(d,e));\r\n",
        "[&R] ((b:1,'a':2e-3)95:0.1,c[it's; a note],\n(d,e)inner)root",
        "((a,b),\nc,\n(d,e)\n)\n",
        "((A,B),C,(D,E));",
        "#nexus\nbegin trees; translate 1 e, 2 d, 3 c, 4 b, 5 a;\ntree t = [&R] ((5,4),3,(2,1)); end;",
    ],
)
def test_trees_as_tools_write_them(folder, text):
    (folder / "t").write_text(text)
    assert named_clades(bp.read_tree("t"), "abcde") == {"ab", "de"}


def test_underscores_match_however_dendropy_read_them():
    text, names = "((c_1,c_2),c_3);", ["c_1", "c_2", "c_3"]
    for tree in (tree_of(text), dendropy.Tree.get(data=text, schema="newick")):
        assert named_clades(tree, names) == {"c_1c_2"}


def test_names_that_differ_only_in_case_stay_apart():
    assert named_clades(tree_of("((a,b),A);"), "Aab") == {"ab"}
    with pytest.raises(bp.InputError, match="Leaves with no cell: 'AB'"):
        match_tree(tree_of("(AB,Ab);"), cells(["ab", "Ab"]))


def test_numbers_are_names_not_positions():
    assert named_clades(tree_of("((1,2),3);"), "321") == {"21"}


def test_a_ladder_5000_deep():
    names = [f"c{i}" for i in range(5001)]
    tree = tree_of("(" * 5000 + "c0" + "".join(f",{name})" for name in names[1:]))
    tree = tree_of(format_trees([tree], "nexus"))
    clades = match_tree(tree, cells(names))
    assert clades.size[clades.cell < 0].tolist() == list(range(5001, 1, -1))
    root_at(tree, ["c0"], cells(names))
    keep_cells(tree, cells(["c0", "c1", "c2", "c5000"]), set())
    assert named_clades(tree, ["c0", "c1", "c2", "c5000"]) == {"c2c5000", "c1c2c5000"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(" * 10**6, "line 1: .* limit of 200,000 levels"),
        ("(\n" * 10**6, "line 200001: .* limit of 200,000 levels"),
        ("(" * 500_000 + ")" * 500_000, "limit of 200,000 levels"),
        ("#NEXUS\nbegin trees; tree t = " + "(" * 10**6, "line 2: .* limit of 200,000 levels"),
        ("(" * 199_000, "line 1: .*never closed"),
    ],
    ids=["one line", "many lines", "balanced", "NEXUS", "within the limit"],
)
def test_runaway_brackets_are_refused_before_any_node_is_made(folder, monkeypatch, text, cause):
    made = []
    monkeypatch.setattr(dendropy.Tree, "node_factory", lambda *_: made.append(1) or dendropy.Node())
    (folder / "t").write_text(text)
    with pytest.raises(bp.InputError, match=cause):
        bp.read_tree("t")
    assert len(made) <= 1  # An empty tree has its root.


def test_the_limit_is_on_depth_and_not_on_brackets_in_names_or_comments(monkeypatch):
    monkeypatch.setattr("dendropy_bipart.io.trees.newick.MAX_DEPTH", 2)
    assert len(tree_of("((a,b),('(((',d)[((\n((],(e,f));").leaf_nodes()) == 6
    with pytest.raises(bp.InputError, match="limit of 2 levels"):
        tree_of("(((a,b),c),d);")


def test_a_ladder_of_20000_leaves_is_read_as_newick_and_as_our_nexus(folder):
    names = [f"c{i}" for i in range(20_000)]
    (folder / "t.nwk").write_text("(" * 19_999 + "c0" + "".join(f",{name})" for name in names[1:]))
    tree = bp.read_tree("t.nwk")
    (folder / "t.nex").write_text(format_trees([tree], "nexus"))
    tree = bp.read_tree("t.nex")
    assert type(tree.taxon_namespace) is dendropy.TaxonNamespace
    assert tree.taxon_namespace.labels() == names
    clades = match_tree(tree, cells(names))
    assert clades.size[clades.cell < 0].tolist() == list(range(20_000, 1, -1))


def test_no_child_of_a_wide_node_is_searched_for(monkeypatch):
    """Searching would take time that grows with the square of a clone's cells."""
    names = [f"c{i}" for i in range(50)]
    monkeypatch.setattr(dendropy.Node, "add_child", lambda *given: pytest.fail("it searched"))
    built = build_tree(Clades.from_places(np.array([-1, 0]), np.arange(50) % 2), names)
    tree = tree_of(format_trees([built], "nexus"))
    assert {type(tree), *map(type, tree)} == {dendropy.Tree, dendropy.Node}
    contract(tree, set(tree.internal_nodes(exclude_seed_node=True)))
    assert [node.parent_node for node in tree.leaf_node_iter()] == [tree.seed_node] * 50


@pytest.mark.parametrize("between", [";\n", "\n"])
def test_several_trees_need_a_choice(folder, between):
    (folder / "t").write_text(f"((a,b),c){between}((a,c),b){between}")
    with pytest.raises(bp.InputError, match=r"2 trees.*--tree-index"):
        bp.read_tree("t")
    with pytest.raises(bp.InputError, match="no tree 3"):
        bp.read_tree("t", index=3)
    assert named_clades(bp.read_tree("t", index=2), "abc") == {"ac"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((a,b),c", "not a valid"),
        ("", "no tree"),
        ("((a,b),a);", "two leaves are named 'a'"),
        ("((a,b),);", "has no name|Cells with no leaf"),
        ("((a,b),x);", "Leaves with no cell: 'x'. Cells with no leaf: 'c'"),
        ("((a,A),b,c);", "more than one leaf matches cell 'a'"),
        ("(a,b);", "Cells with no leaf: 'c'. Keep only the tree's cells with --cells tree"),
        ("((a,b),(c,normal));", "no cell: 'normal'. If those leaves are an outgroup"),
    ],
)
def test_bad_trees(text, cause):
    with pytest.raises(bp.InputError, match=cause):
        match_tree(tree_of(text), cells("abc"))


def test_rooting_keeps_each_label_and_length_on_its_branch():
    tree = tree_of("[&U] (a:1,b:2,(c:3,(d:4,normal:6)70:7)80:8);")
    root_at(tree, ["normal"], cells("abcd"))
    assert named_clades(tree, "abcd") == {"ab", "abc"}
    branches = {"".join(sorted(leaves_below(node))): (node.label, node.edge.length) for node in tree}
    assert (branches["ab"], branches["abc"], branches["d"]) == (("80", 8), ("70", 7), (None, 4))


def test_an_outgroup_that_is_a_cell_stays():
    tree = tree_of("((a,b),(c,(d,e)));")
    root_at(tree, ["d", "e"], cells("abcde"))
    assert named_clades(tree, "abcde") == {"de", "ab", "abc"}
    with pytest.raises(bp.InputError, match="no branch separates"):
        root_at(tree, ["a", "e"], cells("abcde"))


@given(st.integers(2, 12), st.integers(0, 1000), st.data())
def test_pruning_and_rebuilding_keep_the_clades(n, seed, data):
    simulated = bp.simulate(n, 1, fp=0, fn=0, seed=seed)
    tree, names = simulated.tree, simulated.genotypes.cells
    clades = match_tree(tree, simulated.genotypes)
    rebuilt = Clades.from_sets(clades.sets()[clades.non_trivial])
    assert sorted(map(tuple, rebuilt.sets().rows())) == sorted(map(tuple, clades.sets().rows()))
    kept = data.draw(st.frozensets(st.sampled_from(names), min_size=2))
    expected = {clade & kept for clade in clades_of(tree) if len(clade & kept) > 1}
    keep_cells(tree, simulated.genotypes.select(kept), set())
    assert clades_of(tree) == expected


@pytest.mark.parametrize("style", ["nexus", "nhx", "newick"])
def test_awkward_names_survive_writing(style):
    text = "(('g=h','it''s'),('a:b','x,y (z)'),'[q];','é ü',under_score,12,'end;');"
    assert clades_of(tree_of(format_trees([tree_of(text)], style))) == clades_of(tree_of(text))


def test_annotations_of_other_tools_survive():
    tree = tree_of('((a,b)[&rate=0.5,note="x, y",range={1,2},!color=#ff0000]:1,c[&&NHX:S=mouse]);')
    written = format_trees([tree], "nexus")
    assert '[&rate=0.5,note="x, y",range={1,2},!color=#ff0000]:1.0' in written
    assert "[&S=mouse]" in written
