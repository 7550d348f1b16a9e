"""The command line."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import sys

import h5py
import pandas as pd
import pytest

import dendropy_bipart as bp

from ..helpers import (
    PUBLISHED,
    RATES,
    REFERENCE,
    TABLE,
    TREE,
    clades_of,
    command,
    contents,
    figtree_labels,
    leaves_below,
    read_tsv,
)

ANNOTATE = ("annotate", "m.tsv", "t.nwk", *RATES, *PUBLISHED)
MELANOMA = ("--cells", "C1,C4,C22,C2,C5,C17,C19,C23,C10", "--fp", "0.0001", "--fn", "0.075")


@pytest.fixture(autouse=True)
def inputs(folder):
    (folder / "m.tsv").write_text(TABLE)
    (folder / "t.nwk").write_text(TREE)


@pytest.fixture
def expected():
    return bp.annotate(bp.read_tree("t.nwk"), bp.read_genotypes("m.tsv", fp=0.01, fn=0.2), model="published")


def as_read(table):
    """With NaN for None."""
    return table.mask(table.isna())


def test_annotate_writes_its_files(folder, expected):
    outcome = command(*ANNOTATE, "-o", "run.1.nex")
    assert (outcome.code, outcome.out) == (0, "")
    assert "4 cells by 3 mutations, 16.7% missing" in outcome.err
    written = {"run.1.nex", "run.1.clades.tsv", "run.1.mutations.tsv", "run.1.h5", "run.1.summary.json"}
    assert set(contents(folder)) == {"m.tsv", "t.nwk"} | written
    pd.testing.assert_frame_equal(read_tsv("run.1.clades.tsv"), as_read(expected.clades), rtol=1e-14)
    pd.testing.assert_frame_equal(read_tsv("run.1.mutations.tsv"), as_read(expected.mutations), rtol=1e-14)
    for node in bp.read_tree("run.1.nex"):
        f = [expected.probability(leaves_below(node), name) for name in expected.genotypes.mutations]
        assert node.edge.length == pytest.approx(sum(f), rel=1e-9)
    for private in (str(folder), socket.gethostname(), f"/{getpass.getuser()}"):
        assert private.encode() not in contents(folder)["run.1.h5"]


@pytest.mark.parametrize("ending", ["nex", "nhx", "nwk"])
def test_each_tree_format_holds_the_support(expected, ending):
    assert command(*ANNOTATE, "-o", f"out.{ending}", "--quiet").err == ""
    for node in bp.read_tree(f"out.{ending}").internal_nodes(exclude_seed_node=True):
        written = node.label if ending == "nwk" else node.annotations.get_value("bipart_support")
        assert float(written) == pytest.approx(expected.clade_support(leaves_below(node)), rel=1e-9)


def test_branch_lengths_of_the_input_are_kept(folder):
    (folder / "t.nwk").write_text("((c_1:1,c_2:2):0.5,(c_3:3,c_4:4):0.25);")
    command(*ANNOTATE, "-o", "out.nex")
    assert [node.edge.length for node in bp.read_tree("out.nex")] == [None, 0.5, 1, 2, 0.25, 3, 4]


def test_cells_prunes_and_outgroup_roots(folder):
    (folder / "t.nwk").write_text("[&U] (c_1,c_2,(c_3,(c_4,normal)));")
    assert command(*ANNOTATE, "--outgroup", "normal", "--cells", "c_1, c_3,c_4").code == 0
    assert clades_of(bp.read_tree("m.support.nex")) == {
        frozenset({"c_1", "c_3"}),
        frozenset({"c_1", "c_3", "c_4"}),
    }
    assert bp.load("m.support.h5").genotypes.cells == ("c_1", "c_3", "c_4")


def test_query_in_three_ways_from_a_matrix_and_a_result(folder, expected):
    expected.save("out.h5")
    (folder / "pairs.csv").write_text('Clade,Mutation\n"c_2,c_1",KRAS\n,APC\n')
    (folder / "clades.tsv").write_text("x\tKRAS\tAPC\nc_4\t0\t0\nc_3\t0\t0\nc_2\t1\t0\nc_1\t1\t0\n")
    wanted = [expected.probability(["c_1", "c_2"], "KRAS"), expected.probability([], "APC")]
    asked = [
        ("--clade", "c_2,c_1", "--mutation", "KRAS"),
        ("--pairs", "pairs.csv"),
        ("--genotypes", "clades.tsv"),
    ]
    for source in (("m.tsv", *RATES, *PUBLISHED), ("out.h5",)):
        for question, rows in zip(asked, (1, 2, 2), strict=True):
            table = command("query", *source, *question).table
            assert list(table.columns) == ["mutation", "clade", "probability", "se"]
            assert table["probability"].tolist() == pytest.approx(wanted[:rows], rel=1e-14)
            assert table.iloc[0, :2].tolist() == ["KRAS", "c_1,c_2"]


def test_awkward_names_stay_text(folder):
    (folder / "m.tsv").write_text(TABLE.replace("c_1", "=cmd|x,y").replace("KRAS", "@chr1:5 [A];'é'"))
    (folder / "t.nwk").write_text(TREE.replace("c_1", "'=cmd|x,y'"))
    command(*ANNOTATE, "-o", "out.nex")
    for name in ("out.clades.tsv", "out.mutations.tsv"):
        assert not read_tsv(name).astype(str).map(lambda field: str(field)[0] in "=@+-").any(axis=None)
    for comment in re.findall(r"\[&bipart[^\]]*\]", (folder / "out.nex").read_text()):
        assert re.fullmatch(r"\[&[\w.\-+/>|%=,{}]+\]", comment, re.ASCII)
    first = command("query", "out.h5", "--clade", '"=cmd|x,y",c_2', "--mutation", "@chr1:5 [A];'é'")
    (folder / "pairs.tsv").write_text(first.out)
    assert (first.code, command("query", "out.h5", "--pairs", "pairs.tsv").out) == (0, first.out)


def test_simulate_is_seeded_and_can_be_annotated(folder):
    for name in "ab":
        assert command("simulate", "-o", name, "--cells", 5, "--mutations", 400, "--seed", 7).code == 0
    files = contents(folder)
    assert all(files[f"a.{ending}"] == files[f"b.{ending}"] for ending in ("tsv", "nwk", "truth.tsv"))
    command("annotate", "a.tsv", "--fp", 0.001, "--fn", 0.2, *PUBLISHED)
    assert clades_of(bp.read_tree("a.support.nex")) == clades_of(bp.read_tree("a.nwk"))


ASK = ("--clade", "c_1", "--mutation", "APC")
BAD = {
    "leaf with no cell": (
        ("annotate", "m.tsv", "x.nwk", *RATES, *PUBLISHED),
        "x.nwk.*no cell: 'x'.*no leaf: 'c_4'.*--cells",
    ),
    "several trees": (
        ("annotate", "m.tsv", "two.nwk", *RATES, *PUBLISHED),
        "two.nwk holds 2 trees.*--tree-index",
    ),
    "no such file": (("annotate", "none.tsv", *RATES, *PUBLISHED), "none.tsv: cannot be read"),
    "no rates": (("annotate", "m.tsv", *PUBLISHED), "m.tsv: .*--fp .* --fn"),
    "unknown cell": ((*ANNOTATE, "--cells", "c_1,c_9"), "no cell named 'c_9'"),
    "unknown outgroup": ((*ANNOTATE, "--outgroup", "normal"), "'normal' is no leaf"),
    "Z = 0": (
        ("annotate", "m.tsv", "--fp", 0, "--fn", 0, *PUBLISHED),
        "m.tsv: .*'TP53', 'APC' conflict.*above 0",
    ),
    "exists": ((*ANNOTATE, "-o", "out.nex"), "out.nex exists.*--force"),
    "a sibling exists": ((*ANNOTATE, "-o", "out.nwk"), "out.clades.tsv exists"),
    "output is an input": ((*ANNOTATE, "-o", "t.nwk", "--force"), "t.nwk is an input"),
    "output links to an input": ((*ANNOTATE, "-o", "link.nwk", "--force"), "link.nwk is an input"),
    "sibling is an input": (
        ("annotate", "in.h5", "-o", "in.nex", "--force", *PUBLISHED),
        "in.h5 is an input",
    ),
    "no such folder": ((*ANNOTATE, "-o", "none/out.nex"), "cannot be written"),
    "unknown ending": ((*ANNOTATE, "-o", "out.txt"), r"\.nex, \.nhx or \.nwk"),
    "unknown member": (("query", "out.h5", "--clade", "c_1,c9", "--mutation", "APC"), "no cell named 'c9'"),
    "unknown mutation": (
        ("query", "m.tsv", *RATES, "--clade", "c_1", "--mutation", "TP5", *PUBLISHED),
        "Did you mean 'TP53'",
    ),
    "no question": (("query", "out.h5"), "ask in one way"),
    "rates for a result": (("query", "out.h5", *RATES, *ASK), "finished result"),
    "not a clade matrix": (("query", "out.h5", "--genotypes", "m.tsv"), "neither 0 nor 1"),
    "truncated": (("query", "cut.h5", *ASK), "cut.h5 is truncated"),
    "foreign": (("query", "foreign.h5", *ASK), "foreign.h5 is an HDF5 file of another program"),
    "newer": (("query", "newer.h5", *ASK), "format version 999.*Upgrade"),
    "too long": (
        (
            "annotate",
            REFERENCE / "n14_m200.tsv",
            *RATES,
            "--method",
            "exact",
            "--tolerance",
            0,
            "-o",
            "x.nex",
            "-q",
        ),
        "would take about",
    ),
    "threads": ((*ANNOTATE, "--threads", 0), "--threads is 0"),
    "simulate": (("simulate", "-o", "s", "--missing", 25), "--missing is 25"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_one_message_and_changes_nothing(folder, expected, case):
    expected.write("out.nex")
    command("pack", "m.tsv", *RATES, "-o", "in.h5")
    for name, text in {"x": TREE.replace("c_4", "x"), "two": TREE * 2}.items():
        (folder / f"{name}.nwk").write_text(text)
    (folder / "link.nwk").symlink_to("t.nwk")
    (folder / "cut.h5").write_bytes((folder / "out.h5").read_bytes()[:-500])
    h5py.File("foreign.h5", "w").close()
    with h5py.File(shutil.copy("out.h5", "newer.h5"), "r+") as file:
        file.attrs["format_version"] = 999
    before = contents(folder)
    arguments, message = BAD[case]
    outcome = command(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", outcome.err)
    assert contents(folder) == before


def test_a_second_run_compiles_nothing(folder, expected):
    run = [sys.executable, "-m", "dendropy_bipart.exact", "in.h5", "--force"]
    command("pack", "m.tsv", "t.nwk", *RATES, "-o", "in.h5")
    subprocess.run(run, check=True, capture_output=True)
    log = subprocess.run(
        run, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True
    ).stdout
    assert "data loaded" in log
    assert "data saved" not in log


def test_it_runs_with_no_cache_folder_and_no_mpi4py(folder, expected):
    command("pack", "m.tsv", "t.nwk", *RATES, "-o", "in.h5")
    (folder / "mpi4py.py").write_text("raise ImportError('not installed')")
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(folder / "m.tsv"),
    }
    subprocess.run(
        [sys.executable, "-m", "dendropy_bipart.exact", "in.h5"], env=os.environ | nowhere, check=True
    )
    pd.testing.assert_frame_equal(read_tsv("in.support.clades.tsv"), as_read(expected.clades), rtol=1e-14)


def figtree_texts(path):
    return [text for text, _ in figtree_labels(path)]


def test_figtree_shows_the_support(expected):
    command(*ANNOTATE, "-o", "out.nex")
    texts = figtree_texts("out.nex")
    assert {f"{value:.3f}".rstrip("0") for value in expected.clades["support"].dropna()} <= set(texts)
    assert set(expected.genotypes.cells) <= set(texts)


def test_nine_melanoma_sublines(real_data):
    files = (real_data / "melanoma" / "matrix.tsv", real_data / "melanoma" / "tree.nwk")
    assert command("annotate", *files, *MELANOMA, "-o", "out.nex", *PUBLISHED).code == 0
    supports = read_tsv("out.clades.tsv")["support"].dropna()
    assert len(supports) == 7
    assert f"{supports.min():.3f}" in figtree_texts("out.nex")
