"""The commands that read a stored result."""

import itertools
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.api.annotate import Job
from dendropy_bipart.io.trees.writing import format_trees

from ..definitions import compatible
from ..helpers import TESTS, clades_of, command, contents, read_tsv, stop_after

CHAIN_FILES = {"clones.tsv", "clones.nex", "cells.tsv"}
FILES = {"nex", "h5", "clades.tsv", "mutations.tsv", "summary.json"}
OTHER = "((((cell_1,cell_2),cell_3),cell_4),(cell_5,(cell_6,cell_7)));"
STORED = {
    "learned": "learned",
    "mcmc": "mcmc",
    "exact": "exact",
    "bclt": "bclt",
    "short": "learned-unconverged",
}


@pytest.fixture(autouse=True)
def inputs(folder):
    for name, fixture in STORED.items():
        shutil.copy(TESTS / "formats" / f"v2-{fixture}.h5", f"{name}.h5")
    Path("other.nwk").write_text(OTHER)
    Path("labels.csv").write_text("tissue,cell\n=a,cell_1\n=a,cell_2\nb,cell_3\nNA,cell_4\nb,failed\n")


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(Job, "run", lambda *given: pytest.fail("it sampled"))


def endings(folder):
    return {name.removeprefix("out.") for name in contents(folder) if name.startswith("out.")}


@pytest.mark.parametrize("name", ["learned", "mcmc", "exact", "bclt"])
def test_annotate_writes_a_result_for_another_tree(folder, no_sampling, name):
    outcome = command("annotate", f"{name}.h5", "other.nwk", "--labels", "labels.csv", "-o", "out.nex")
    stored, moved = bp.load(f"{name}.h5"), bp.load("out.h5")
    assert outcome.code == 3 * (not moved.converged), outcome.err
    chain = CHAIN_FILES | {"counts.tsv", "lineages.tsv"} if stored.method == "mcmc" else set()
    assert endings(folder) == FILES | chain
    assert clades_of(bp.read_tree("out.nex")) == clades_of(bp.read_tree("other.nwk"))
    for row in read_tsv("out.clades.tsv").dropna(subset="support").itertuples():
        assert row.support == pytest.approx(stored.nearest(row.cells.split(","))["support"][0])
    assert moved.labels.of_cell == ("=a", "=a", "b", "", "", "", "")
    summary = json.loads(Path("out.summary.json").read_text())
    assert (summary["model"], summary["n_cells"], summary["n_clades"]) == (stored.model, 7, 5)
    assert summary["rates"] == stored.rates.to_dict("index")
    if chain:
        assert summary["n_clones"] == len(read_tsv("out.clones.tsv")) - 1 > 0
        assert set(read_tsv("out.lineages.tsv")["label"]) == {"'=a", "b"}


def test_a_value_that_falls_short_on_another_tree_is_said_to():
    stored = bp.load("mcmc.h5")
    moved = replace(stored, posterior=replace(stored.posterior, precision=1e-6)).for_tree("other.nwk")
    assert (moved.converged, moved.verdict.startswith("Not converged on this tree.")) == (False, True)
    assert bp.load("short.h5").for_tree("other.nwk").verdict == bp.load("short.h5").verdict


def test_an_option_of_the_computation_samples_again_even_at_its_default(no_sampling):
    with pytest.raises(pytest.fail.Exception, match="it sampled"):
        command("annotate", "learned.h5", "--precision", 0.01)


def test_order():
    stored, table = bp.load("mcmc.h5"), command("order", "mcmc.h5").table
    names, order = stored.genotypes.mutations, stored.findings.order(np.arange(12))
    assert list(table.columns) == ["first", "second", "before", "after", "together", "apart"]
    for row, (a, b) in zip(table.to_numpy(), itertools.combinations(range(12), 2), strict=True):
        values = order.before.value[a, b], order.before.value[b, a], order.together.value[a, b]
        assert list(row) == pytest.approx([names[a], names[b], *values, 1 - sum(values)])
    swapped = command("order", "mcmc.h5", names[1], names[0]).table
    assert (
        swapped[["after", "before"]].to_numpy().tolist() == table[["before", "after"]][:1].to_numpy().tolist()
    )


def test_the_denoised_matrix():
    stored = bp.load("learned.h5")
    calls, carried = stored.genotypes.observations.arrays[0], stored.findings.carried().value
    stray = stored.mutations["stray_probability"].fillna(0)
    assert ((calls == 3).any(), stray.max() > 0.05) == (True, True)
    table = command("genotypes", "learned.h5").table.set_index("cell")
    for (i, j), call in np.ndenumerate(calls):
        seen = np.mean([other for other in calls[:, j] if other != 3]) if call == 3 else call
        found = table.loc[stored.genotypes.cells[i], stored.genotypes.mutations[j]]
        assert found == pytest.approx(carried[i, j] + stray[j] * seen)


def test_compare():
    stored = bp.load("exact.h5")
    trees = {"other.nwk": bp.read_tree("other.nwk")}
    trees |= {f"many.nwk:{seed}": bp.simulate(7, 1, seed=seed).tree for seed in (1, 2, 3)}
    Path("many.nwk").write_text(format_trees(list(trees.values())[1:], "newick"))
    clades = {name: {clade for clade in clades_of(tree) if len(clade) < 7} for name, tree in trees.items()}
    every = (
        frozenset(cells)
        for size in range(2, 7)
        for cells in itertools.combinations(stored.genotypes.cells, size)
    )
    support = {clade: stored.clade_support(clade) for clade in every}
    rivals = {clade for clade, value in support.items() if value > 0.5}.union(*clades.values())
    table = command("compare", "exact.h5", "other.nwk", "many.nwk").table
    assert len(table) == sum(map(len, clades.values()))
    for row in table.itertuples():
        clade = frozenset(row.cells.split(","))
        assert row.shared_by.split(",") == [name for name in trees if clade in clades[name]]
        best = max((support[other] for other in rivals if not compatible(clade, other)), default=np.nan)
        assert [row.support, row.conflict_support] == pytest.approx([support[clade], best], nan_ok=True)
        if row.conflict_tree in trees:
            assert stored.for_tree(trees[row.conflict_tree]).cells_of(
                row.conflict_node
            ) == row.conflict_cells.split(",")
    pd.testing.assert_series_equal(stored.compare(trees)["support"], table["support"])


def test_query_by_name():
    stored = bp.load("mcmc.h5")
    node = stored.clades.loc[stored.clades["support"].idxmax()]
    by_name = command("query", "mcmc.h5", "--clade", node["node"], "--mutation", "mut_1").table
    assert by_name["clade"].tolist() == [node["cells"]]
    assert command("query", "mcmc.h5", "--clade", "c1").table["n_cells"][0] == len(stored.cells_of("c1")) > 0


def test_the_nearest_set_and_clone():
    stored = bp.load("mcmc.h5")
    names, found = np.array(stored.genotypes.cells), 0
    known = {
        "nearest": [set(names[row]) for row in stored.posterior.majority().rows()],
        "clone": [set(stored.cells_of(name)) for name in stored.clones["clone"][1:]],
    }
    for cells in map(set, itertools.combinations(names[:6], 3)):
        row = stored.nearest(cells).iloc[0]
        for kind, sets in known.items():
            near = [
                other for other in sets if len(other ^ cells) <= len(other & cells) and row["support"] <= 0.5
            ]
            assert np.isnan(row[f"{kind}_support"]) == (not near)
            if near:
                adds, drops = (set(row[f"{kind}_{part}"].split(",")) - {""} for part in ("adds", "drops"))
                assert (cells | adds) - drops in near
                assert len(adds | drops) == min(len(other ^ cells) for other in near)
                found, asked, changed = found + 1, cells, adds | drops
    outcome = command("query", "mcmc.h5", "--clade", ",".join(asked))
    assert found > 5
    assert all(cell in outcome.err.split("The nearest")[-1] for cell in changed)


def test_a_cell_named_like_a_clone_comes_first():
    stored = bp.load("mcmc.h5")
    replace(stored, genotypes=replace(stored.genotypes, cells=["C1", *stored.genotypes.cells[1:]])).save(
        "named.h5"
    )
    cell, clone = (command("query", "named.h5", "--clade", name) for name in ("c1", "clone:c1"))
    assert (cell.table["n_cells"][0], clone.table["n_cells"][0]) == (1, len(stored.cells_of("c1")))
    assert "The clone is clone:c1." in cell.err


@pytest.mark.parametrize(
    "words", [("order",), ("genotypes",), ("compare", "other.nwk"), ("query", "--clade", "cell_1,cell_2")]
)
def test_exit_zero_keeps_the_marks(words):
    plain, calm = (command(words[0], "short.h5", *words[1:], *more) for more in ((), ("--exit-zero",)))
    assert (plain.code, calm.code, plain.out) == (3, 0, calm.out)
    assert not calm.table["converged"].any()


def test_a_run_that_stops_in_warm_up_claims_nothing(folder, monkeypatch):
    stop_after(monkeypatch, 5)
    bp.simulate(7, 12, seed=1).calls.to_csv("m.tsv", sep="\t")
    run = ("annotate", "m.tsv", "-o", "out.nex", "--labels", "labels.csv", "--report")
    outcome = command(*run, "--exit-zero")
    assert (outcome.code, "Nothing was found yet" in outcome.err) == (0, True)
    assert read_tsv("out.clones.tsv").dropna(axis=1).to_dict("list") == {
        "clone": ["root"],
        "converged": [False],
    }
    assert read_tsv("out.cells.tsv")["clone"].isna().all()
    assert read_tsv("out.mutations.tsv")["clone"].isna().all()
    assert (len(read_tsv("out.counts.tsv")), len(read_tsv("out.lineages.tsv"))) == (0, 0)
    assert len(bp.read_tree("out.nex").internal_nodes()) == 1
    assert json.loads(Path("out.summary.json").read_text())["n_clones"] is None
    assert not re.search("<table|<img", Path("out.html").read_text())
    assert [
        (done.code, done.out) for done in (command(name, "out.h5") for name in ("order", "genotypes"))
    ] == [(3, "")] * 2
    # Its own files are its to replace, and no others.
    assert command(*run, "--resume").code == 3
    Path("out.cells.tsv").write_text("mine")
    assert "out.cells.tsv exists" in command(*run, "--resume").err


def test_resume_restores_the_files_of_findings(folder, no_sampling):
    command("annotate", "learned.h5", "--labels", "labels.csv", "-o", "out.nex")
    before, run = (
        contents(folder),
        ("annotate", "learned.h5", "--precision", 0.05, "-o", "out.nex", "--resume"),
    )
    for ending in (*CHAIN_FILES, "summary.json", "counts.tsv", "lineages.tsv"):
        Path(f"out.{ending}").unlink()
    assert (command(*run).code, contents(folder)) == (0, before)
    Path("new.tsv").write_text("cell_1\tx\ncell_2\ty\n")
    assert "has other labels" in command(*run, "--labels", "new.tsv").err
    assert command(*run, "--labels", "new.tsv", "--force").code == 0
    assert bp.load("out.h5").labels.names == read_tsv("out.counts.tsv")["label"][:2].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("order", "exact.h5"), "exact.h5: .*--method mcmc"),
        (("genotypes", "bclt.h5"), "bclt.h5: .*--method mcmc"),
        (("plot", "exact.h5", "--view", "clones", "-o", "f.svg"), "--method mcmc"),
        (("order", "mcmc.h5", "mut_1"), "Name different mutations"),
        (("order", "mcmc.h5", "mut_1", "MUT_1"), "Name different mutations"),
        (("order", "mcmc.h5", "mut_1", "TP53"), "no mutation named 'TP53'"),
        (("order", "mcmc.h5"), "12 mutations are too many: the limit is 11"),
        (("compare", "mcmc.h5", "other.nwk", "few.nwk"), "few.nwk: the tree and the matrix do not match"),
        (("query", "mcmc.h5", "--clade", "c99"), "No node or clone has that name"),
        (("annotate", "mcmc.h5", "-o", "mine.nex"), "mine.cells.tsv exists"),
        (("annotate", "mcmc.h5", "-o", "mine.nex", "--seed", 1), "mine.cells.tsv exists"),
        (("annotate", "mcmc.h5", "-o", "mine.nex", "--labels", "mine.cells.tsv", "--force"), "is an input"),
        (("annotate", "mcmc.h5", "--labels", "none.tsv", "--seed", 1), "none.tsv: no cell has a label"),
        (("annotate", "mcmc.h5", "--labels", "twice.tsv"), "'cell_1' has two labels"),
        (("annotate", "mcmc.h5", "--labels", "wide.tsv"), "Head two columns 'cell' and 'label'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(folder, no_sampling, monkeypatch, words, message):
    monkeypatch.setattr("dendropy_bipart.model.order.MOST_ORDERED", 11)
    texts = {"few.nwk": "(cell_1,cell_2);", "mine.cells.tsv": "cell_1\ta\n", "none.tsv": "x\ta\n"}
    for name, text in (texts | {"twice.tsv": "cell_1\ta\ncell_1\tb\n", "wide.tsv": "cell\tx\ty\n"}).items():
        Path(name).write_text(text)
    before, outcome = contents(folder), command(*words)
    assert (outcome.code, outcome.out, contents(folder)) == (2, "", before)
    assert re.fullmatch(f"Error: .*{message}.*\n", outcome.err)
