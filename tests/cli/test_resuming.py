"""`--resume` where a result is already there."""

import re
from pathlib import Path

import pytest

import dendropy_bipart as bp
from dendropy_bipart.api.annotate import Job

from ..helpers import PUBLISHED, RATES, TABLE, TREE, command, contents
from ..launchers import launcher

RUN = ("annotate", "m.tsv", "t.nwk", *RATES, "-o", "out.nex", "--resume", *PUBLISHED)
SAMPLED = (*RUN, "--method", "bclt", "--seed", 1)


@pytest.fixture(autouse=True)
def inputs(folder):
    (folder / "m.tsv").write_text(TABLE)
    (folder / "t.nwk").write_text(TREE)


def forbid_computing(monkeypatch):
    monkeypatch.setattr(Job, "run", lambda *given: pytest.fail("it computed again"))


def identities(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.mark.parametrize("method", ["auto", "mcmc", "bclt"])
@pytest.mark.parametrize("tree", [["t.nwk"], []])
def test_a_finished_run_exits_0_and_changes_nothing(folder, monkeypatch, method, tree):
    run = (
        "annotate",
        "m.tsv",
        *tree,
        *RATES,
        "--method",
        method,
        "--seed",
        1,
        "--resume",
        "--report",
        *PUBLISHED,
    )
    assert command(*run).code == 0
    before = identities(folder)
    forbid_computing(monkeypatch)
    for more in ((), ("--precision", 0.05, "--tolerance", 1e-6, "--threads", 1, "--max-time", 5)):
        outcome = command(*run, *more)
        assert (outcome.code, "nothing was computed" in outcome.err) == (0, True)
    assert identities(folder) == before


def test_missing_files_are_written_again(folder, monkeypatch):
    command(*RUN)
    before = contents(folder)
    forbid_computing(monkeypatch)
    Path("out.clades.tsv").unlink()
    assert "Wrote out.clades.tsv, out.html." in command(*RUN, "--report").err
    assert contents(folder).items() > before.items()


def test_a_file_that_differs_needs_force(folder, monkeypatch):
    command(*RUN)
    before = contents(folder)
    forbid_computing(monkeypatch)
    outcome = command(*RUN, "--collapse", 1)
    assert (outcome.code, "out.nex is not what this command writes" in outcome.err) == (2, True)
    assert contents(folder) == before
    assert command(*RUN, "--collapse", 1, "--force").code == 0
    assert len(bp.read_tree("out.nex").internal_nodes()) == 1


@pytest.mark.parametrize(
    ("name", "text", "options", "fault"),
    [
        ("m.tsv", TABLE, ("--fn", 0.3), "other rates"),
        ("m.tsv", TABLE.replace("?", "1"), (), "another matrix"),
        ("m.tsv", TABLE.replace("APC", "MYC"), (), "other cells or mutations"),
        ("t.nwk", "((c_1,c_3),(c_2,c_4));", (), "another tree"),
        ("t.nwk", "((c_1:1,c_2:1):1,(c_3:1,c_4:1):1);", (), "another tree"),
        ("t.nwk", TREE, ("--method", "bclt"), "--method exact"),
        ("out.h5", "something else", (), "not a result"),
    ],
)
def test_the_result_of_another_run_needs_force(folder, name, text, options, fault):
    command(*RUN)
    Path(name).write_text(text)
    before = contents(folder)
    outcome = command(*RUN, *options)
    assert outcome.code == 2
    assert re.fullmatch(f"Error: out.h5 .*{fault}.*--force.\n", outcome.err)
    assert contents(folder) == before
    assert command(*RUN, *options, "--force").code == 0
    assert contents(folder)["out.h5"] != before["out.h5"]


def test_another_seed_or_an_approximation_is_another_run():
    command(*SAMPLED)
    assert "is a result of --seed 1" in command(*SAMPLED, "--seed", 2).err
    assert "is a result of --method bclt" in command(*RUN).err


@pytest.mark.parametrize(
    ("run", "name", "value"),
    [
        (RUN, "tolerance", 1e-11),
        (RUN, "tolerance", 0),
        (SAMPLED, "precision", 0.005),
        (SAMPLED, "samples", 2000),
    ],
)
def test_a_stricter_accuracy_is_computed(run, name, value):
    assert command(*run).code == command(*run, f"--{name}", value).code == 0
    assert bp.load("out.h5").provenance["settings"][name] == value


def test_a_stricter_run_that_falls_short_keeps_the_finished_result(folder):
    command(*RUN)
    before = contents(folder)
    outcome = command(*RUN, "--tolerance", 1e-300)
    assert (outcome.code, "finished result in out.h5 is kept" in outcome.err) == (3, True)
    assert contents(folder) == before


def test_an_unconverged_result_is_not_taken_for_finished():
    assert [command(*RUN, "--tolerance", 1e-300).code for _ in range(2)] == [3, 3]


def test_under_mpi_all_ranks_end(folder):
    command("pack", "m.tsv", "t.nwk", *RATES, "-o", "in.h5")
    run = ("-m", "dendropy_bipart.exact", "in.h5", "--resume")
    first, second = (launcher("mpich").run(2, *run) for _ in range(2))
    assert (first.returncode, second.returncode, second.stderr.count("nothing was computed")) == (0, 0, 1)
