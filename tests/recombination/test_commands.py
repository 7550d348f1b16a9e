"""The recomb commands, on files as their sources write them."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dendropy_bipart.errors import InputError
from dendropy_bipart.io.trees.newick import read_trees
from dendropy_bipart.recombination.io.segments import segment_ranges
from dendropy_bipart.recombination.prior.topologies import count_topologies
from examples.recombination_alignment import simulate

from . import literal
from .literal import REFERENCE, close
from .route import IQTREE, find_breakpoints, recomb, table

HERE = Path(__file__).parent
INFERENCE = REFERENCE["inference"]
ROWS = INFERENCE["log_likelihood_by_segment"]
BREAKS = INFERENCE["fixed_beta"]["breakpoint_probability"]


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not installed")


def scores(header="segment,Tree1,Tree2,Tree3,Tree4", row=lambda number, values: [number, *values]):
    return "\n".join([header, *(",".join(map(str, row(*pair))) for pair in enumerate(ROWS, 1))]) + "\n"


def iqtree_file(columns):
    rows = [f"Tree{number}      {' '.join(map(str, row))}\n" for number, row in enumerate(columns, 1)]
    return f"{len(columns)} {len(columns[0])}\n{''.join(rows)}"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {
        "candidates.nwk": "\n".join(INFERENCE["candidates"]),
        "supported.nwk": "\n".join(REFERENCE["weighted_rf"]["trees"]),
        "scores.csv": scores(),
        "sites.sitelh": iqtree_file(np.repeat(np.transpose(ROWS), 4, axis=1) / 4),
        "parts.partlh": iqtree_file(np.transpose(ROWS)),
        "three.nwk": "(A,B,C);",
        "polytomy.nwk": "(A,B,C,(D,E));",
        "gappy.nwk": "((A,B),C,(D,E));((A,C),B,D);",
        "wide.nwk": literal.random_newick(60, random.Random(0)),
    }
    for number, text in zip([1, 2, 3, 9, 10, 12], REFERENCE["weighted_rf"]["trees"], strict=True):
        contents[f"run1_seg{number}.tre"] = text
    for name, text in contents.items():
        Path(name).write_text(text)


def run(command):
    return table(recomb(*command.split())[0])


def test_distribution_prints_whole_counts():
    lines = recomb("distribution", "wide.nwk")[0].splitlines()
    assert sum(int(line.split("\t")[2]) for line in lines[1:]) == count_topologies(60)
    shapes = run("distribution candidates.nwk --tree-index 3 --by-shape").groupby("shape")["count"].agg(list)
    assert sorted(shapes) == [[0, 6, 24, 60], [1, 0, 6, 8]]


def test_prior():
    case = REFERENCE["partition_function"]["values"][-1]
    sizes = f"prior --taxa {case['N']} --segments {case['L']}"
    row = run(f"{sizes} --expected-breakpoints {case['expected_breakpoints']}").iloc[0]
    keys = ["beta", "log_Z", "log_Z_independence", "log_Z_normal_corrected_variance"]
    assert list(row[["beta", "log_z", "log_z_independence", "log_z_normal"]]) == close(
        [case[key] for key in keys]
    )
    counts = run(f"{sizes} --beta {case['beta']} --breakpoint-distribution")
    assert counts["probability"] @ counts["breakpoints"] == close(case["expected_breakpoints"])
    assert run("prior --trees candidates.nwk --beta 2")["log_prior"][0] == close(
        -2 * 6 - literal.log_z(6, 4, 2)
    )


def test_approximations_are_labelled():
    output, messages = recomb("prior", "--taxa", 19, "--segments", 50, "--beta", 5)
    row = dict(zip(*(line.split("\t") for line in output.splitlines()), strict=True))
    assert (row["log_z"], row["method"]) == ("", "independence")
    assert "approximate" in messages


def test_positions_from_names_and_tables():
    names = " ".join(sorted(path.name for path in Path().glob("run1_seg*")))
    with pytest.raises(InputError, match=r"seg10\.tre comes after run1_seg1\.tre"):
        run(f"correlation {names}")
    Path("ordered.csv").write_text("position\n1\n2\n3\n9\n10\n12\n")
    Path("named.csv").write_text(
        "File;Position\n" + "".join(f"run1_seg{n}.tre;{n}\n" for n in range(20, 0, -1))
    )
    expected = run("correlation supported.nwk --positions ordered.csv --plot lags.svg --segment-length 500")
    assert list(expected["pairs"][:3]) == [3, 2, 1]
    assert run(f"correlation {names} --positions names").equals(expected)
    assert run(f"correlation {names} --positions named.csv").equals(expected)
    assert list(run(f"correlation {names} --positions order")["pairs"]) == [5, 4, 3, 2, 1]
    assert "<svg" in Path("lags.svg").read_text()


@pytest.mark.parametrize(
    ("name", "supports"),
    [
        ("mrbayes_figtree.con.tre", [0.996010638, 0.998670213, 0.997340426]),
        ("mrbayes_simple.con.tre", [0.989, 1, 0.996]),
    ],
)
def test_consensus_files_written_by_mrbayes(name, supports):
    other = "(strain_A,strain_B,((strain_C,strain_E)0.5,(strain_D,strain_F)0.25)1);"
    Path("others.nwk").write_text(other * 2)
    found = table(recomb("correlation", HERE / name, "others.nwk")[0])
    assert list(found["pairs"]) == [2, 1]
    assert found["mean_wrf"][1] == close((sum(supports[:2]) + 0.75) / (sum(supports) + 1.75))


@pytest.mark.parametrize("source", ["scores.csv", "parts.partlh", "sites.sitelh --segment-length 4"])
def test_each_source_of_likelihoods(source):
    assert list(run(f"breakpoints candidates.nwk {source} --beta 2")["probability"]) == close(BREAKS)


@pytest.mark.parametrize(
    "text",
    [
        scores("4,3,2,1", lambda number, values: values[::-1]),
        scores(",tree_1,tree_2,tree_3,tree_4", lambda number, values: [number - 1, *values]),
        scores("T1,T2,T3,T4,Start,End", lambda number, values: [*values, 10 * number - 9, 10 * number]),
        "\ufeffScores\r\n\r\n"
        + scores().replace(",", ";").replace("\n", "\r\n").replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_tables_as_people_save_them(text):
    Path("saved.csv").write_bytes(text.encode())
    assert list(run("breakpoints candidates.nwk saved.csv --beta 2 --plot a.pdf")["probability"]) == close(
        BREAKS
    )


def test_columns_may_be_named_by_tree_label():
    trees = "".join(
        f"tree {name} = {text}\n" for name, text in zip("dcba", INFERENCE["candidates"], strict=True)
    )
    Path("named.nex").write_text(f"#NEXUS\nbegin trees;\n{trees}end;\n")
    Path("named.csv").write_text(
        scores("segment,a,b,c,d", lambda number, values: [f"=gene{number}", *values[::-1]])
    )
    found = run("breakpoints named.nex named.csv --beta 2")
    assert list(found["probability"]) == close(BREAKS)
    assert found["after_segment"][0] == "'=gene1"


def test_result_files():
    command = (
        "breakpoints candidates.nwk sites.sitelh --segment-length 4 --beta-rate 0.2 -o out.nex --plot out.png"
    )
    output, messages = recomb(*command.split())
    assert "posterior mean 2.15" in messages
    assert "NNI neighbours" in messages
    assert Path("out.breakpoints.tsv").read_text() == output
    assert list(table(output)["after_site"]) == [4, 8, 12, 16]
    posterior = table(Path("out.beta.tsv").read_text())
    assert np.trapezoid(posterior["density"], posterior["beta"]) == close(1, 1e-4)
    best = table(Path("out.segments.tsv").read_text())["best_tree"]
    supports = INFERENCE["exponential_hyperprior"]["split_support"]
    for tree, text, support in zip(read_trees("out.nex"), best, supports, strict=True):
        assert literal.splits(tree) == literal.splits(literal.parse(text))
        for node in tree.internal_nodes(exclude_seed_node=True):
            expected = support[",".join(sorted(literal.leaves(node)))]
            assert float(node.annotations.get_value("posterior")) == close(expected, 1e-4)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="--force"):
        recomb(*command.split())
    assert recomb(*command.split(), "--force")[0] == output


@needs("figtree")
def test_figtree_shows_the_support():
    run("breakpoints candidates.nwk scores.csv --beta 2 -o out.nex")
    subprocess.run(["figtree", "-graphic", "SVG", "out.nex", "out.svg"], check=True, capture_output=True)
    assert {"0.875", "0.973"} <= set(re.findall(r">([0-9.]+)</text", Path("out.svg").read_text()))


def test_incomplete_trees_can_be_left_out():
    assert (
        "5 candidates, from 1 of 2"
        in recomb("candidates", "gappy.nwk", "--skip-incomplete", "-o", "c.nwk")[1]
    )
    assert len(read_trees("c.nwk")) == 5


def test_awkward_names_survive_in_candidates():
    Path("names.nwk").write_text("(('a b','it''s'),'g=h',('K-12','x:1,(y)'));")
    recomb("candidates", "names.nwk", "-o", "c.nwk")
    assert literal.splits(read_trees("c.nwk")[0]) == literal.splits(read_trees("names.nwk")[0])


def test_a_short_remainder_joins_the_last_segment():
    assert segment_ranges(1249, 500) == [(1, 500), (501, 1249)]
    assert segment_ranges(1250, 500) == [(1, 500), (501, 1000), (1001, 1250)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("distribution three.nwk", "three.nwk has 3 taxa"),
        ("distribution polytomy.nwk", "polytomy.nwk has a polytomy"),
        ("distribution wide.nwk --by-shape", "stop at 18 taxa"),
        ("prior --taxa 3 --segments 5 --beta 1", "number of taxa is 3"),
        ("prior --taxa 1001 --segments 5 --beta 1", "to 1,000"),
        ("prior --taxa 18 --segments 0 --beta 1", "number of segments is 0"),
        ("prior --taxa 18 --segments 5 --beta -1", "beta is -1"),
        ("prior --taxa 19 --segments 5 --beta 1 --method exact", "stop at 18 taxa"),
        ("prior --taxa 18 --segments 5 --expected-breakpoints 4.5", "No beta gives"),
        ("prior --taxa 18 --segments 5", "either --beta"),
        ("prior --taxa 18 --trees candidates.nwk --beta 1", "4 trees on 6 taxa"),
        ("prior --trees gappy.nwk --beta 1", "tree 2 and the first tree differ in the taxa 'E'"),
        ("correlation candidates.nwk", "tree 1 has no support"),
        ("correlation three.nwk", "at least 3 trees"),
        ("correlation three.nwk three.nwk three.nwk", "share four taxa"),
        ("correlation supported.nwk --positions names", "one tree per file"),
        ("correlation supported.nwk --permutations 0", "permutations 0"),
        ("correlation supported.nwk --plot lags.txt", "no picture format"),
        ("segments --sites 100 --segment-length 0 -o out.nex", "another segment length"),
        ("candidates gappy.nwk -o out.nwk", "lacks the taxa 'E'"),
        ("candidates candidates.nwk -o candidates.nwk --force", "is an input"),
        ("candidates candidates.nwk --keep wide.nwk -o out.nwk", "other taxa"),
        ("breakpoints candidates.nwk sites.sitelh -o out.nex", "--segment-length"),
        ("breakpoints candidates.nwk scores.csv --segment-length 2", "Drop --segment-length"),
        ("breakpoints wide.nwk parts.partlh", "scores 4 trees, but there are 1"),
        ("breakpoints candidates.nwk scores.csv --beta -2 -o out.nex", "beta is -2"),
        ("breakpoints candidates.nwk scores.csv --beta 2 --beta-rate 1", "not both"),
        ("breakpoints candidates.nwk scores.csv --beta-rate 0", "rate of beta's prior"),
        ("breakpoints candidates.nwk scores.csv -o out.txt", "no tree format"),
    ],
)
def test_bad_input_writes_nothing(command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=message):
        recomb(*command.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", scores().replace("-", ""), "no negative value"),
        ("a.csv", scores().replace("-11", "NA"), "line 5: 'NA'"),
        ("a.csv", scores().replace(",-11", ""), "line 5: 4 fields"),
        ("a.csv", scores().replace("Tree2", "Tree1"), "each of the 4 candidates once"),
        ("a.csv", scores().split("\n", 1)[1], "each of the 4 candidates once"),
        ("a.csv", scores().replace("\n4,", "\n14,"), "genome order"),
        ("a.partlh", iqtree_file(np.transpose(ROWS))[:-5], "row 4 is 'Tree4' with 4 values"),
        ("a.csv", scores() + "Total,-17.5,-18.5,-21,-22", "line 7: this row is the sum"),
        ("a.partlh", "", "does not start with"),
    ],
)
def test_damaged_likelihoods(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        recomb("breakpoints", "candidates.nwk", name)


def test_bad_input_exits_with_2():
    command = "from dendropy_bipart.cli import recomb, running; running.run(recomb.app)"
    done = subprocess.run(
        [sys.executable, "-c", command, "distribution", "polytomy.nwk"], capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)


def test_the_commands_load_no_heavy_module_until_run():
    command = (
        "import sys, dendropy_bipart.cli.recomb; print({'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", command], text=True).strip() == "set()"


@needs(IQTREE)
@pytest.mark.parametrize("truth", [[], [2000, 4500]])
def test_route_through_iqtree(tmp_path, truth):
    (folder := tmp_path / "route").mkdir()
    lines = simulate(taxa=8, sites=6100, breakpoints=truth, seed=3).split()
    lines[1] = "-" * 500 + lines[1][500:]  # One taxon is absent from the first segment.
    lines[0], lines[2] = ">K-12", ">gi|7/a.1"
    found = find_breakpoints(folder, "\n".join(lines) + "\n", 500)
    calls = found.loc[found["best_tree_changes"], "after_site"]
    assert list(calls) == pytest.approx(truth, abs=500)
    by_partition = table(recomb("breakpoints", folder / "candidates.nwk", folder / "scored.partlh")[0])
    assert list(by_partition["probability"]) == pytest.approx(list(found["probability"]), abs=0.01)
