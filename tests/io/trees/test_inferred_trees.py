"""What inference tools write in place of a Newick tree of cells."""

import os
import shutil
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input
from dendropy_bipart.trees import mutation_tree
from dendropy_bipart.trees.mutation_tree import Mutation, MutationTree

from ...helpers import RATES, TESTS, clades_of, command, from_log_odds, tree_of

# Root -+- A -+- c            The tree that most cases here write, each in its tool's way.
#       |      \- B - a, b
#        \- C -+- e
#               \- D - d
TABLE = "cell\tA\tB\tC\tD\na\t1\t1\t0\t0\nb\t1\t1\t0\t0\nc\t1\t0\t0\t0\nd\t0\t0\t1\t1\ne\t0\t0\t1\t0\n"
CLADES = {"a b", "a b c", "d e"}
NUMBERED = {"1 2", "1 2 3", "4 5"}
PINK = "node [color=deeppink4, style=filled, fontcolor=white];\n"
GREY = "node [color=lightgrey, style=filled, fontcolor=black];\n"


def scite(edges, cells=""):
    lines = ["".join(f"{edge.replace('>', ' -> ')};\n" for edge in part.split()) for part in (edges, cells)]
    return f"digraph G {{\n{PINK}{lines[0]}{GREY if cells else ''}{lines[1]}}}\n"


def infscite(labels, parents):
    nodes = "".join(f'{node}[label="{label}"];\n' for node, label in enumerate([*labels.split(), "Root"]))
    return (
        f"digraph g{{\n{PINK}{nodes}" + "".join(f"{up} -> {node};\n" for node, up in enumerate(parents)) + "}"
    )


def sasc(labels, parents, extra=""):
    """A label that ends in - is a loss."""
    lines = ['digraph g {\n\t"0" [label="germline"];\n']
    for node, (label, parent) in enumerate(zip(labels.split(), parents, strict=True), 1):
        style = "color=indianred1, style=filled, " if label.endswith("-") else ""
        lines.append(f'\t"{parent}" -> "{node}";\n\t"{node}" [{style}label="{label.rstrip("-")}"];\n')
    return "".join(lines) + extra + '\tlabelloc="t";\n\tlabel="Confidence score: -1.5";\n}\n'


def inner(tree):
    clades = clades_of(tree)
    return {" ".join(sorted(clade)) for clade in clades if 1 < len(clade) < max(map(len, clades))}


def packed(*arguments):
    """The clades, the cells and the summary."""
    outcome = command("pack", *arguments, "-o", "out.h5", "--force")
    assert outcome.code == 0, outcome.err
    genotypes, tree = read_input("out.h5")
    return inner(tree), genotypes.cells, outcome.err


def refusal(*arguments):
    outcome = command("pack", *arguments, "-o", "out.h5", "--force")
    assert outcome.code == 2, outcome.err
    return outcome.err


@pytest.fixture
def field(folder):
    return lambda name: shutil.copytree(TESTS / "field" / name, folder, dirs_exist_ok=True)


@pytest.fixture
def write(folder):
    def write(tree, table=TABLE):
        (folder / "m.tsv").write_text(table)
        (folder / "t").write_text(tree)
        return "m.tsv", "t", *RATES

    return write


def span(first, last):
    return " ".join(sorted(map(str, range(first, last + 1))))


NAMED = {"ca cb", "ca cb cc", "cd ce"}
CALLS = " ".join(RATES)


@pytest.mark.parametrize(
    ("name", "arguments", "clades", "said"),
    [
        ("sciphi-tree", f"m.tsv tree.gv {CALLS}", NAMED, ""),
        ("sasc-wrong-flag", f"m.txt m_mlt.gv --format sasc {CALLS}", NUMBERED, "best node. Run SASC with -l"),
        ("sasc-wrong-flag", f"m.txt m_out.txt --format sasc {CALLS}", NUMBERED, ""),
        ("sphyr-output-taxa", f"in.txt out.A {CALLS}", NUMBERED, ""),
        ("sphyr-output-taxa", f"in.txt bare.txt --format sphyr {CALLS}", NUMBERED, ""),
        ("infscite-named-cells", f"m.txt tree.gv --format scite --cell-names cells.txt {CALLS}", NAMED, ""),
        (
            "infscite-200-cells-summary",
            f"m.txt tree.gv --format scite {CALLS}",
            {span(1, 80), span(1, 120), span(121, 160), span(121, 200)},
            "only counts of cells",
        ),
        ("compass-tree-and-assignments", "s_variants.csv s_tree.gv", {"0 1", "0 1 2", "3 4"}, "its clone"),
        (
            "compass-tree-and-assignments",
            "s_variants.csv s_tree.gv --groups s_cellAssignments.tsv",
            {"0 1", "0 1 2", "3 4"},
            "its clone",
        ),
        ("tree-on-fewer-cells", f"m.tsv tree.nwk --cells tree {CALLS}", {"ca cb", "ca cb cc"}, "Using 4 of"),
    ],
)
def test_annotate_and_score_take_the_trees_of_the_field(field, name, arguments, clades, said):
    field(name)
    found, _, summary = packed(*arguments.split())
    assert (found, said in summary) == (clades, True)
    genotypes, tree = read_input("out.h5")
    outcome = command("score", *arguments.split())
    assert outcome.table["log_probability"].tolist() == pytest.approx(
        bp.score([tree], genotypes)["log_probability"].tolist()
    )
    assert said in outcome.err


def test_one_gene_on_sister_branches_is_refused(field):
    field("scite-gene-name-twice")
    message = refusal("m.txt", "tree.gv", "--format", "scite", "--mutation-names", "genes.txt", *RATES)
    assert "'GENEA'" in message
    assert "Give each mutation a name of its own" in message


@pytest.mark.parametrize(
    "text",
    [
        scite("Root>A A>B Root>C C>D"),
        scite("5>1 1>2 5>3 3>4"),
        "((2)1,(4)3)5\n",
        infscite("A B C D", [4, 0, 4, 2]),
        infscite("1 2 3 4", [4, 0, 4, 2]),
        infscite("D C B A", [1, 4, 3, 4]),
        sasc("C A D B", [0, 0, 1, 2]),
        sasc("3 1 4 2", [0, 0, 1, 2]),
        "// by hand\ndigraph { top -> A -> B; top -> C; }",
    ],
)
def test_cells_are_attached_to_a_tree_of_mutations(write, text):
    clades, _, summary = packed(*write(text))
    assert (clades, "Attached each cell at its best node" in summary) == (CLADES, True)
    assert inner(bp.read_tree("t", genotypes=bp.read_genotypes("m.tsv", fp=0.01, fn=0.2))) == CLADES
    with pytest.raises(bp.InputError, match="Give genotypes="):
        bp.read_tree("t")


@given(st.integers(0, 10**6), st.sampled_from([[-0.1, -0.2, 0, 0.3], [-np.inf, -1, 0, 2, np.inf]]))
def test_attachment_equals_its_definition(seed, entries):
    rng, n_nodes, n_cells = np.random.default_rng(seed), 8, 9
    lineages = [[0]]
    for node in range(1, n_nodes):
        lineages.append([*lineages[-1][: rng.integers(len(lineages[-1])) + 1], node])
    columns = [None, *rng.permutation([0, 1, 2, 3, 4, 0, 1])]  # Two sites are hit twice.
    genotypes = from_log_odds(rng.choice(entries, (n_cells, 5)))

    def fit(cell, lineage):
        carried = np.bincount([columns[node] for node in lineage[1:]], minlength=5) == 1
        odds = genotypes.log_odds[cell]
        return -np.sum(np.isinf(odds) & (carried != (odds > 0))), round(
            odds[carried & np.isfinite(odds)].sum(), 9
        )

    below = [set() for _ in lineages]
    for cell, name in enumerate(genotypes.cells):
        best = max(fit(cell, lineage) for lineage in lineages)
        for node in set.intersection(*(set(lineage) for lineage in lineages if fit(cell, lineage) == best)):
            below[node].add(name)
    mutations = [
        Mutation(node, f"m{columns[node]}", again=columns[node] in columns[:node])
        for node in range(1, n_nodes)
    ]
    parents = np.array([-1, *(lineage[-2] for lineage in lineages[1:])])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mutation_tree, "_BLOCK_ENTRIES", 30)
        tree, _ = MutationTree(parents, mutations, "").attach(genotypes, None)
    assert clades_of(tree) == {frozenset(cells) for cells in below if len(cells) > 1}


LOST = "cell\tA\tB\na\t1\t1\nb\t0\t1\nc\t0\t1\nd\t1\t0\ne\t0\t0\n"


@pytest.mark.parametrize(
    "text",
    [
        sasc("A B A-", [0, 1, 2]),
        infscite("A B A_copy", [3, 0, 1]),
        "5 #taxa\n2 #characters\n1 1\n2 1\n2 1\n1 0\n0 0\n",
    ],
    ids=["SASC", "infSCITE", "SPhyR"],
)
def test_cells_that_lost_a_mutation_are_a_clade(write, text):
    assert packed(*write(text, LOST))[0] == {"b c", "a b c", "a b c d"}


def test_a_tree_of_mutations_that_is_numbered_like_one_of_cells(write):
    assert packed(*write("((1,2)4,3)5", TABLE.replace("A\tB\tC\tD", "w\tx\ty\tz")))[2].count("best node") == 1
    three_cells = "".join(TABLE.splitlines(keepends=True)[:4])
    clades, _, summary = packed(*write("((1,3)4,2)5", three_cells))
    assert (clades, "best node" in summary) == ({"a c"}, False)


def test_numbered_mutations_that_could_be_names_or_positions(write):
    arguments = write(scite("5>1 1>2 5>3 3>4"), TABLE.replace("A\tB\tC\tD", "2\t1\t4\t3").replace("cell", ""))
    assert "--leaves names or --leaves positions" in refusal(*arguments)
    assert packed(*arguments, "--leaves", "positions")[0] == CLADES
    assert packed(*arguments, "--leaves", "names")[0] == {"a b c", "d e"}


def test_clusters_are_attached_whole(write, folder):
    (folder / "g.csv").write_text("a,x\nb,x\nc,y\nd,z\ne,z\n")
    assert packed(*write("((2)1,(4)3)5"), "--groups", "g.csv")[:2] == ({"x y"}, ("x", "y", "z"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (scite("Root>A A>B A>B"), "mutation 'B'.*a name of its own"),
        (scite("Root>A A>B Root>B"), "mutation 'B'.*a name of its own"),
        (scite("Root>A A>A", "A>s0 A>s1 A>s2 Root>s3 Root>s4"), "mutation 'A'.*a name of its own"),
        (scite("Root>A A>Root", "A>s0 A>s1 A>s2 Root>s3 Root>s4"), "cycle"),
        (scite("Root>A B>C"), "roots 'B', 'Root'"),
        (scite("Root>A A>B Root>C C>D")[:-12], "no closing brace"),
        ("digraph G {\n}", "no edges"),
        (scite("Root>A A>X"), "no mutation 'X'.*--mutation-names.*infSCITE with -a"),
        (scite("Root>s1 Root>s2 Root>s3 s3>s4 s3>s0"), "no mutation 's1'"),
        (scite("Root>a a>e"), "--transposed"),
        (sasc("A X", [0, 1]), "no mutation 'X'.*SASC with -l"),
        (sasc("A A", [0, 0]), "several are named 'A'"),
        (sasc("A B-", [0, 1]), "which mutation 'B' is lost"),
        (sasc("A B", [0, 1], '"1" -> "2";\n"2" [shape=box];\n'), "'2' names a cell, and another"),
        ("((2)1,3)4", "3 numbered mutations where the matrix has 4"),
        (infscite("B A x y", [4, 0, 4, 2]), "give different columns"),
        ("1 1 0\n1 0 0\n", "2 by 3, and the observed one has 5 cells and 4 mutations"),
        ("1 1 0 0\n1 0 0 0\n0 1 0 0\n0 0 1 1\n0 0 1 0\n", "conflicts among mutations '1', '2'.*lost"),
        ("1 1 0 0\n1 2 0 0\n0 1 0 0\n0 0 1 1\n0 0 1 0\n", "line 2: some entries are neither 0 nor 1"),
        ("1 1 0 0\n1 1 0 0\n1 0 0 0\n0 0 1 1\n0 0", "line 5: expected 4 entries"),
        ("5 #taxa\n4 #characters\n1 1 0 0\n", "but 4 entries follow"),
        ("2 #taxa\n1 #characters\n1\n-1\n", "neither 0 nor 1"),
    ],
)
def test_a_refusal_names_the_cause(write, text, cause):
    write(text)
    with pytest.raises(bp.InputError, match=cause):
        bp.annotate("t", bp.read_genotypes("m.tsv", fp=0.01, fn=0.2), model="published")


def test_cells_on_the_graphs_of_other_tools(write):
    odd_names = scite(
        "Root>X;Y X;Y>chr1:5(p.R1*) Root>A-1", "chr1:5(p.R1*)>s0 chr1:5(p.R1*)>s1 X;Y>s2 A-1>s3 A-1>s4"
    )
    leaves = "".join(
        f"{PINK}{i}[label=];\n{GREY}L{i}[label={cell}];\n{i} -> L{i};\n" for i, cell in enumerate("abcde")
    )
    edges = "5 -> 0;\n5 -> 1;\n6 -> 5;\n6 -> 2;\n7 -> 3;\n7 -> 4;\n8 -> 6;\n8 -> 7;\n"
    transposed = (
        f'digraph g{{\nnode [fontname = "helvetica"]{GREY}{leaves}{PINK}5[label="A\n 1 -> 2"];\n{edges}}}\n'
    )
    sciphi = (TESTS / "field/sciphi-tree/tree.gv").read_text().replace('"c', '"').replace("box", "diamond", 2)
    for text in (odd_names, transposed, sciphi):
        assert packed(*write(text))[0] == CLADES


@pytest.mark.parametrize("n_mutations", [4, 5])
@pytest.mark.parametrize("rows_are_cells", [True, False])
def test_a_bare_matrix_lies_as_the_observed_one_shows(write, n_mutations, rows_are_cells):
    grid = np.array([[1, 1, 0, 0, 1], [1, 1, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 0, 0]])
    grid = grid[:, :n_mutations]
    table = pd.DataFrame(grid, list("abcde"), list("ABCDE")[:n_mutations]).to_csv(sep="\t")
    text = "".join(" ".join(map(str, row)) + " \n" for row in (grid if rows_are_cells else grid.T))
    assert packed(*write(text, table))[0] == CLADES


class TestCompass:
    FILES = ("s_variants.csv", "s_tree.gv")

    @pytest.fixture
    def assignments(self, field, folder):
        field("compass-tree-and-assignments")
        return folder / "s_cellAssignments.tsv"

    def test_doublets_are_left_out(self, assignments):
        assignments.write_text(assignments.read_text().replace("1\t2\tno", "1\t3\tyes"))
        clades, cells, summary = packed(*self.FILES)
        assert (clades, cells, "Doublets left out: 1" in summary) == ({"0 2", "3 4"}, tuple("0234"), True)
        support = bp.annotate("s_tree.gv", bp.read_genotypes("s_variants.csv"), model="published")
        assert (inner(support.tree), support.genotypes.cells) == (clades, cells)
        assert packed(*self.FILES, "--cells", "0,1,2,3")[:2] == ({"0 2"}, tuple("023"))

    def test_assignments_pool_the_cells_of_any_other_tree(self, assignments, folder):
        assignments.write_text(assignments.read_text().replace("1\t2\tno", "1\t3\tyes"))
        (folder / "t.nwk").write_text("(((0,1),2),(3,4));")
        assert packed("s_variants.csv", "t.nwk", "--groups", assignments)[:2] == ({"1 2"}, ("2", "1", "3"))
        cells = bp.read_genotypes("s_variants.csv").log_odds
        np.testing.assert_allclose(
            read_input("out.h5")[0].log_odds, [cells[0], cells[2], cells[3] + cells[4]]
        )

    def test_a_table_of_clusters_pools_the_clones(self, assignments, folder):
        (folder / "g.tsv").write_text(assignments.read_text().replace("node", "cluster"))
        assert packed(*self.FILES, "--groups", "g.tsv")[:2] == ({"1 2"}, ("2", "1", "3"))

    def test_assignments_kept_elsewhere(self, assignments):
        assignments.write_text("node,cell\n1.0,0\n2,1\n2,2\n3,3\n3,4\n")
        moved = assignments.rename("elsewhere.csv")
        expected = {"1 2", "0 1 2", "3 4"}
        assert packed(*self.FILES, "--groups", moved)[0] == expected
        assert inner(bp.read_tree("s_tree.gv", assignments=moved)) == expected
        with pytest.raises(bp.InputError, match="needs a column 'node'"):
            bp.read_tree("s_tree.gv", assignments="s_variants.csv")

    def test_without_assignments_only_variants_can_place_the_cells(self, assignments, folder):
        assignments.unlink()
        tree = folder / "s_tree.gv"
        tree.write_text(tree.read_text().replace("<B>m2</B>", "1: m2(chr1)"))
        clades, _, summary = packed(*self.FILES)
        assert (clades, "best node" in summary) == ({"0 1", "0 1 2", "3 4"}, True)
        tree.write_text(tree.read_text().replace("m4", "Loss R1:REF (chr1)"))
        assert "put s_cellAssignments.tsv beside it" in refusal(*self.FILES)

    @pytest.mark.parametrize(
        ("row", "cause"),
        [
            ("4\t9\tno", "on node '9'"),
            ("4\t1\tno", "on node '1'"),
            ("4\t3\tmaybe", "line 6: the column 'doublet'"),
        ],
    )
    def test_assignments_that_do_not_fit(self, assignments, row, cause):
        assignments.write_text(assignments.read_text().replace("4\t3\tno", row))
        assert cause in refusal(*self.FILES)


def test_keeping_the_cells_of_the_tree(write, folder):
    arguments = write("((a,B),(c,normal));")
    assert "no cell: 'normal'" in refusal(*arguments, "--cells", "tree")
    assert packed(*arguments, "--cells", "tree", "--outgroup", "normal")[1] == tuple("abc")
    (folder / "g.csv").write_text("a,x\nb,x\nc,y\nd,z\n")
    for text in ("(x,y);", "((a,b),c);"):
        assert packed(*write(text), "--cells", "tree", "--groups", "g.csv")[1] == ("x", "y")
    assert "needs a tree" in refusal("m.tsv", *RATES, "--cells", "tree")
    outcome = command("score", *write("((a,b),c);\n((a,b),(c,d));"), "--cells", "tree")
    assert (outcome.code, "tree 2" in outcome.err) == (2, True)


def test_positions_do_not_say_which_cells_to_keep(write):
    table = pd.DataFrame(np.eye(4, dtype=int), list("1234"), list("ABCD")).to_csv()
    text = "*** SCISTREE ver. 2.2\nConstructed single cell phylogeny: ((1,2),3)\n"
    assert "by position" in refusal(*write(text, table), "--cells", "tree")


def test_python_takes_paths_and_keeps_the_cells_of_the_tree(write, folder):
    write("((2)1,(4)3)5\n((1)2,(4)3)5\n")
    genotypes = bp.read_genotypes("m.tsv", fp=0.01, fn=0.2)
    same = [tree_of("(((a,b),c),(d,e));"), tree_of("((a,b,c),(d,e));")]
    assert bp.score(folder / "t", genotypes).equals(bp.score(same, genotypes))
    write("((s0,s1),(s2,(s3,s4)));")
    support = bp.annotate("t", genotypes, model="published")
    assert (inner(support.tree), "by position" in support.provenance["notes"][0]) == (
        {"a b", "c d e", "d e"},
        True,
    )
    write("((a,b),d);")
    few = genotypes.select(["a", "b", "d"])
    assert bp.annotate(folder / "t", genotypes, model="published", cells="tree").clades.equals(
        bp.annotate("t", few, model="published").clades
    )
    assert bp.score(same[:1], genotypes, cells=few.cells).equals(bp.score("t", few))
    assert len(same[0].leaf_nodes()) == 5
    with pytest.raises(bp.InputError, match="a list of names, or 'tree'"):
        bp.annotate("t", genotypes, model="published", cells="abd")


def test_a_tree_may_come_through_a_pipe(write, folder):
    write("")
    os.mkfifo("pipe")
    writer = threading.Thread(target=(folder / "pipe").write_text, args=["(((a,b),c),(d,e));"], daemon=True)
    writer.start()
    assert packed("m.tsv", "pipe", *RATES)[0] == CLADES
