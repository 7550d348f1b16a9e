"""Runs that want the same output, runs that are killed, and long names."""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import dendropy_bipart as bp
from dendropy_bipart.api.annotate import Job
from dendropy_bipart.io import leases
from dendropy_bipart.io.hdf5.checkpoint import CheckpointFile
from dendropy_bipart.io.outputs import claiming, replacing
from dendropy_bipart.report import files

from ..helpers import RATES, TABLE, TREE, command, contents

ANNOTATE = ("annotate", "m.tsv", "t.nwk", *RATES, "--method", "exact")
RESULT = {"out.nex", "out.clades.tsv", "out.mutations.tsv", "out.h5", "out.summary.json"}
LEASE_SECONDS = 1.0


@pytest.fixture(autouse=True)
def inputs(folder, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", LEASE_SECONDS)
    (folder / "m.tsv").write_text(TABLE)
    (folder / "t.nwk").write_text(TREE)


def result(fn=0.2):
    return bp.annotate(bp.read_tree("t.nwk"), bp.read_genotypes("m.tsv", fp=0.01, fn=fn), method="exact")


def in_a_thread(work, *arguments, **options):
    """A lease belongs to a thread, so this stands for another run."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments, **options).result()


@contextmanager
def another_process_writing(*names):
    """It stops with its drafts written, and publishes them when it is sent a line."""
    code = (
        "import pathlib, sys\n"
        "from dendropy_bipart.io import leases, outputs\n"
        f"leases.LEASE_SECONDS = {LEASE_SECONDS}\n"
        "with outputs.replacing(list(map(pathlib.Path, sys.argv[1:]))) as drafts:\n"
        "    for draft in drafts: draft.write_text('theirs')\n"
        "    input('ready\\n')\n"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code, *names], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def test_every_command_leaves_a_claimed_output_alone(folder, monkeypatch):
    result().save("done.h5")
    (folder / "scores.csv").write_text("Tree1\n-1\n-2\n")
    (folder / "trees.nwk").write_text(TREE * 3)
    monkeypatch.setattr(Job, "run", lambda *given: pytest.fail("the loser computed"))
    before, theirs = contents(folder), ["out.h5", "out.nwk", "out.svg", "other.checkpoint.h5"]
    with another_process_writing(*theirs) as winner:
        for words in (
            (*ANNOTATE, "-o", "out.nex"),
            (*ANNOTATE, "-o", "out.nhx", "--force"),
            (*ANNOTATE, "-o", "other.nex", "--resume"),
            ("pack", "m.tsv", *RATES, "-o", folder / "out.h5", "--force"),
            ("plot", "done.h5", "-o", "out.svg"),
            ("simulate", "-o", "out"),
            ("recomb", "segments", "--sites", 20, "--segment-length", 5, "-o", "out.nwk"),
            ("recomb", "candidates", "t.nwk", "-o", "out.nwk"),
            ("recomb", "breakpoints", "t.nwk", "scores.csv", "-o", "out.nwk"),
            ("recomb", "correlation", "trees.nwk", "--unweighted", "--plot", "out.svg"),
        ):
            outcome = command(*words)
            assert (outcome.code, outcome.out) == (2, ""), words
            assert re.fullmatch("Error: another run is writing .*\n", outcome.err), words
        winner.communicate("\n")
    assert contents(folder) == before | dict.fromkeys(theirs, b"theirs")


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("moment", [(Job, "run"), (files, "write_table"), (CheckpointFile, "discard")])
def test_a_command_holds_its_outputs_from_start_to_end(folder, monkeypatch, moment, force):
    rival, original, met = result(fn=0.4), getattr(*moment), []

    def with_a_rival(*arguments):
        monkeypatch.setattr(*moment, original)
        for write, name in ((rival.write, "out.nwk"), (rival.save, "out.h5")):
            with pytest.raises(bp.InputError, match="another run") as refusal:
                in_a_thread(write, name, force=force)
            met.append(refusal)
        return original(*arguments)

    monkeypatch.setattr(*moment, with_a_rival)
    assert (command(*ANNOTATE, "-o", "out.nex").code, len(met)) == (0, 2)
    assert set(contents(folder)) == {"m.tsv", "t.nwk"} | RESULT
    assert bp.load("out.h5").genotypes.fn == 0.2


def test_of_simultaneous_claims_exactly_one_succeeds(folder):
    paths, start, end = [Path(name) for name in sorted(RESULT)], threading.Barrier(4), threading.Barrier(4)

    def claim(_):
        start.wait()
        try:
            with claiming(paths):
                end.wait()
                return True
        except bp.InputError:
            end.wait()
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(claim, range(4))) == 1


def test_outputs_with_like_names_do_not_hinder_one_another(folder):
    names = ["run.1.nex", "run.1.nex.nex", "run.?.nex", "x" * 200 + "1.nex", "x" * 200 + "2.nex"]

    def write(name, *others):
        with replacing([Path(name)]) as (draft,):
            draft.write_text(name)
            if others:
                in_a_thread(write, *others)

    write(*names)
    write(*reversed(names))
    assert [Path(name).read_text() for name in names] == names


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_killed_run_blocks_nothing_and_its_drafts_go(folder, elsewhere):
    with another_process_writing(*RESULT, "out.checkpoint.h5"):
        pass
    locks = list(folder.glob(".*.lock"))
    assert len(locks) == len(list(folder.glob(".*.part"))) == 6
    if elsewhere:  # Nobody can ask another machine whether the process lives.
        for lock in locks:
            text, changes = re.subn("host=.*", "host=another-node", lock.read_text())
            assert changes == 1
            lock.write_text(text)
    assert command(*ANNOTATE, "-o", "out.nex").code == 0
    assert set(contents(folder)) == {"m.tsv", "t.nwk"} | RESULT


def test_a_suspended_run_that_lost_its_output_does_not_write(folder):
    with another_process_writing("out.nex", "out.h5") as sleeper:
        sleeper.send_signal(signal.SIGSTOP)
        os.waitpid(sleeper.pid, os.WUNTRACED)
        assert command(*ANNOTATE, "-o", "out.nex").code == 0
        written = contents(folder)
        sleeper.send_signal(signal.SIGCONT)
        assert "another run took it over" in sleeper.communicate("\n")[1]
    assert contents(folder) == written
    assert set(written) == {"m.tsv", "t.nwk"} | RESULT


def test_the_systems_locks_are_not_needed(folder, monkeypatch):
    def refuse(*arguments):
        raise OSError(37, "No locks available")

    for name in ("flock", "lockf"):
        monkeypatch.setattr(f"fcntl.{name}", refuse)
    assert command(*ANNOTATE, "-o", "out.nex").code == 0


def test_a_private_result_stays_private(folder):
    result().save("out.h5")
    Path("out.h5").chmod(0o600)
    result().save("out.h5", force=True)
    assert Path("out.h5").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("stem", ["x" * 241, "é" * 120, "x" * 66])
def test_the_longest_names_are_written(folder, stem):
    assert command(*ANNOTATE, "-o", f"{stem}.nex").code == 0
    assert set(contents(folder)) == {"m.tsv", "t.nwk"} | {name.replace("out", stem) for name in RESULT}


@pytest.mark.parametrize("length", [242, 245, 300])
def test_a_name_too_long_for_any_of_the_files_is_refused_at_once(folder, monkeypatch, length):
    monkeypatch.setattr(Job, "run", lambda *given: pytest.fail("it computed"))
    for words in ((*ANNOTATE, "-o", "x" * length + ".nex"), ("simulate", "-o", "x" * (length + 4))):
        outcome = command(*words)
        assert outcome.code == 2
        assert re.fullmatch("Error: .*cannot be written.*Choose a shorter name.\n", outcome.err)
    assert set(contents(folder)) == {"m.tsv", "t.nwk"}
