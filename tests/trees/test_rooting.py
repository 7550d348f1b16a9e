"""Unrooted trees are rooted where the matrix fits best, and no others."""

import dendropy
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.io.trees.writing import format_trees
from dendropy_bipart.model.clades import Clades
from dendropy_bipart.trees.nodes import build_tree, match_tree
from dendropy_bipart.trees.root_scores import RootScorer

from .. import definitions as literal
from ..helpers import PUBLISHED, RATES, clades_of, command, from_log_odds, leaves_below, tree_of

#      /-abc--+-ab--+- a        The matrix has a mutation on each clade of this tree, and WRITTEN
#     |       |      \- b       is the tree as CellPhy might write it, from the node above a and b.
#     |        \- c
#      \-def--+-de--+- d
#             |      \- e
#              \- f
CLADES = {"ab", "abc", "de", "def"}
WRITTEN = "(a:1,b:2,(c:3,((d:4,e:5)70:6,f:7)80:8)90:9);"


def table(clades, cells="abcdef"):
    columns = sorted(clades) * 2
    rows = [[cell, *(str(int(cell in clade)) for clade in columns)] for cell in cells]
    return "".join(
        "\t".join(row) + "\n" for row in [["cell", *(f"m{j}" for j in range(len(columns)))], *rows]
    )


def matrix(folder, clades=CLADES, cells="abcdef"):
    (folder / "m.tsv").write_text(table(clades, cells))
    return bp.read_genotypes("m.tsv", fp=0.01, fn=0.2)


def inner(tree):
    everyone = leaves_below(tree.seed_node)
    return {"".join(sorted(clade)) for clade in clades_of(tree) if 1 < len(clade) < len(everyone)}


def annotated(folder, text, *options, output="out.nex"):
    (folder / "t").write_text(text)
    outcome = command("annotate", "m.tsv", "t", *RATES, "-o", output, "--force", *options, *PUBLISHED)
    assert outcome.code == 0, outcome.err
    return inner(bp.read_tree(output)), outcome.err


def rerooted(sets, side):
    """The clades when the root is on the branch to `side`: of every split, the part that faces away."""
    everyone = frozenset().union(*sets)
    parts = {part for clade in sets for part in (clade, everyone - clade)}
    return {part for part in parts if part <= side or part <= everyone - side}


def sums(weights, clades):
    """s for each mutation."""
    clades = clades | literal.trivial_clades(max(map(len, weights)))
    return [sum(column) for column in zip(*(weights[clade] for clade in clades), strict=True)]


@st.composite
def problems(draw, entries):
    """A tree, with polytomies anywhere, and log-odds."""
    n, rng = draw(st.integers(3, 7)), np.random.default_rng(draw(st.integers(0, 10**6)))
    simulated = bp.simulate(n, 1, fp=0, fn=0, seed=int(rng.integers(1000)))
    binary = match_tree(simulated.tree, simulated.genotypes)
    sets = binary.sets()[binary.non_trivial]
    log_odds = rng.choice(entries, (n, 4)) * rng.choice([1, rng.random()], (n, 4))
    return Clades.from_sets(sets[rng.random(len(sets)) < 0.75]), log_odds[:, [0, 1, 2, 3, 0]]


@given(problems([-3, -1, 0, 2, 4]) | problems([-5000, -1, 0, 2, 900]) | problems([-np.inf, -2, 0, 1, np.inf]))
def test_every_root_has_the_cm_of_the_definition(problem):
    clades, log_odds = problem
    weights = literal.precise_weights(log_odds)
    sets = [frozenset(clades.cells_of(node).tolist()) for node in range(len(clades))]
    misfits, log_cm = RootScorer(log_odds).scores(clades)
    for node, side in enumerate(sets):
        s = sums(weights, rerooted(sets, side) if node else set(sets))
        assert misfits[node] == s.count(0)
        assert log_cm[node] == pytest.approx(float(sum(mpmath.log(x) for x in s if x)), rel=1e-11, abs=1e-10)


@given(problems([-3, -1, 0, 2, 4]) | problems([-5000, -1, 0, 2, 900]))
def test_an_unrooted_tree_scores_as_its_best_root_and_is_not_changed(problem):
    clades, log_odds = problem
    genotypes, weights = from_log_odds(log_odds), literal.precise_weights(log_odds)
    sets = [frozenset(clades.cells_of(node).tolist()) for node in range(len(clades))]
    best = max(sum(map(mpmath.log, sums(weights, rerooted(sets, side)))) for side in sets[1:])
    tree = build_tree(clades, genotypes.cells)
    tree.is_rooted = False
    before = format_trees([tree], "nexus")
    assert bp.score([tree], genotypes)["log_probability"][0] == pytest.approx(float(best), rel=1e-9, abs=1e-9)
    assert format_trees([tree], "nexus") == before


@pytest.mark.parametrize(
    "text", [WRITTEN, "((a,b),c,((d,e),f));", "[&U] (e,(d,(f,(c,(a,b)))));", "[&U] ((((a,b),c),((d,e),f)));"]
)
def test_the_commands_root_a_tree_and_say_so(folder, text):
    matrix(folder)
    clades, said = annotated(folder, text)
    assert (clades, "where the matrix fits best, between" in said, "in doubt" in said) == (
        CLADES,
        True,
        False,
    )
    (folder / "two").write_text(f"{text}\n(((a,b),c),((d,e),f));")
    outcome = command("score", "m.tsv", "two", *RATES)
    assert outcome.table["log_probability"][0] == pytest.approx(outcome.table["log_probability"][1])
    assert "1 of the trees are marked or shaped as unrooted" in outcome.err


def test_python_roots_in_place_and_labels_stay_on_their_branches(folder):
    tree = dendropy.Tree.get(data=WRITTEN, schema="newick")
    support = bp.annotate(tree, matrix(folder), model="published")
    branches = {"".join(sorted(leaves_below(node))): (node.label, node.edge.length) for node in tree}
    assert {clade: branches[clade] for clade in inner(tree)} == {
        "ab": ("90", 9),
        "abc": ("80", 4),
        "def": ("80", 4),
        "de": ("70", 6),
    }
    assert (support.tree is tree, tree.is_rooted) == (True, True)
    assert min(support.clades["support"].dropna()) > 0.9
    support.save("out.h5")
    assert "fits best" in bp.load("out.h5").provenance["notes"][0]


@pytest.mark.parametrize(
    ("text", "clades"),
    [
        (f"[&R] {WRITTEN}", {"cdef", "def", "de"}),
        (f"({WRITTEN[:-1]});", {"cdef", "def", "de"}),
        ("(a,(b,(c,((d,e),f))));", {"bcdef", "cdef", "def", "de"}),
        ("(a,b,(c,(d,e,f)));", {"cdef", "def"}),
        ("(a,b,c,((d,e),f));", {"def", "de"}),
        (table({"cdef", "def", "de"}), {"cdef", "def", "de"}),
        (
            "digraph G {\nR -> A;\nA -> B;\nB -> C;\nR -> s0;\nR -> s1;\nA -> s2;\nC -> s3;\nC -> s4;\nB -> s5;\n}",
            {"cdef", "def", "de"},
        ),
    ],
    ids=["marked", "stem", "binary", "other polytomies", "four children", "matrix", "DOT"],
)
def test_a_rooted_tree_keeps_a_root_that_fits_badly(folder, text, clades):
    matrix(folder)
    found, said = annotated(folder, text)
    assert (found, "fits best" in said) == (clades, False)


@pytest.mark.parametrize("output", ["ours.nex", "ours.nhx", "ours.nwk", "ours.h5"])
def test_our_own_trees_come_back_rooted(folder, output):
    matrix(folder)
    clades, _ = annotated(folder, f"[&R] {WRITTEN}", output=output.replace(".h5", ".nex"))
    inputs = [output] if output == "ours.h5" else ["m.tsv", output, *RATES]
    assert command("annotate", *inputs, "-o", "again.nex", *PUBLISHED).code == 0
    assert inner(bp.read_tree("again.nex")) == clades == {"cdef", "def", "de"}


def test_a_root_that_truly_has_three_children_is_kept_unless_marked(folder):
    matrix(folder, {"ab", "cd", "ef"})
    clades, said = annotated(folder, "((a,b),(c,d),(e,f));")
    assert (clades, "Kept its root as written" in said) == ({"ab", "cd", "ef"}, True)
    clades, said = annotated(folder, "[&U] ((a,b),(c,d),(e,f));")
    assert (clades, "in doubt: 2 of the other branches" in said) == ({"ab", "cd", "ef", "cdef"}, True)


def test_a_tie_is_broken_alike_however_the_tree_is_written(folder):
    genotypes = matrix(folder, {"ab", "cd", "ef"})
    for text in (
        "((f,e),(d,c),(b,a));",
        "(c,d,((e,f),(a,b)));",
        "(((c,d),(a,b)),(e,f));",
        "(a,(b,((e,f),(c,d))));",
    ):
        assert inner(bp.annotate(tree_of(f"[&U] {text}"), genotypes, model="published").tree) == {
            "ab",
            "cd",
            "ef",
            "cdef",
        }


def test_certain_entries_that_fit_no_root_leave_the_choice_to_the_others(folder):
    (folder / "m.tsv").write_text(table({"abc", "def", "ac"}))
    support = bp.annotate(tree_of(WRITTEN), bp.read_genotypes("m.tsv", fp=0, fn=0), model="published")
    assert inner(support.tree) == CLADES


def test_an_outgroup_overrules_the_matrix(folder):
    matrix(folder)
    clades, said = annotated(folder, WRITTEN, "--outgroup", "f")
    assert (clades, "unrooted" in said) == ({"ab", "abc", "de", "abcde"}, False)


def test_the_shape_is_judged_before_pruning(folder):
    matrix(folder)
    assert annotated(folder, WRITTEN, "--cells", "a,c,d,e,f")[0] == {"ac", "de", "def"}
    assert annotated(folder, "(a,b,(c,(d,e,f)));", "--cells", "a,b,c,d,e")[0] == {"cde", "de"}


@pytest.mark.parametrize("text", ["(a:1,b:1,(c:1,((d:1,e:1):1,f:1):1):1);", "(d,e,(f,(c,(a,b))));"])
def test_an_unrooted_tree_written_from_inside_a_cluster(folder, text):
    matrix(folder)
    (folder / "g.tsv").write_text("a\tA\nb\tA\nc\tA\nd\tD\ne\tE\nf\tF\n")
    assert annotated(folder, text, "--groups", "g.tsv")[0] == {"DE", "DEF"}
    tree = bp.read_tree("out.nex")
    if ":" in text:
        distances, taxon = tree.phylogenetic_distance_matrix(), tree.taxon_namespace.get_taxon
        assert (distances(taxon("D"), taxon("F")), distances(taxon("A"), taxon("F"))) == (3, 2)


def test_a_deep_unrooted_ladder():
    n = 3000
    names = [f"c{i}" for i in range(n)]
    tree = tree_of("[&U]" + "(" * (n - 1) + "c0" + "".join(f",{name})" for name in names[1:]))
    halves = np.where(np.arange(n)[:, None] < 1000, [5.0, -5.0], [-5.0, 5.0])
    scores = bp.score([tree], bp.Genotypes(halves, names, ["m1", "m2"]))
    assert "between 'c0', 'c1', 'c2', 'c3' and 996 more and the rest" in scores.attrs["notes"][0]
    assert scores["log_probability"][0] == pytest.approx(-2 * n * np.log1p(np.exp(-5)), abs=0.05)
