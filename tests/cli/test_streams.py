"""Closed pipes and full disks, under standard output and standard error."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dendropy_bipart as bp

from ..helpers import RATES, TABLE, TREE

ANNOTATE = ("annotate", "m.tsv", "t.nwk", *RATES, "--method", "exact", "-o", "out.nex")
QUERY = ("query", "m.tsv", *RATES, "--method", "exact", "--clade", "c_1", "--mutation", "APC")
LONG_TABLE = (
    "recomb",
    "prior",
    "--taxa",
    "5",
    "--segments",
    "5000",
    "--beta",
    "1",
    "--breakpoint-distribution",
)


@pytest.fixture(autouse=True)
def inputs(folder, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (folder / "m.tsv").write_text(TABLE)
    (folder / "t.nwk").write_text(TREE)


def run(words, redirection):
    """With `&0`, a stream goes to a pipe whose reader has left."""
    if "/dev/full" in redirection and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    reader, writer = os.pipe()
    os.close(reader)
    program = [sys.executable, "-c", "from dendropy_bipart.cli import main; main()", *words]
    with os.fdopen(writer, "wb") as pipe:
        return subprocess.run(
            ["sh", "-c", f'exec "$@" {redirection}', "sh", *program],
            stdin=pipe,
            capture_output=True,
            text=True,
        )


@pytest.mark.parametrize("redirection", [">&0 2>&0", "2>/dev/full", ">&- 2>&-"])
def test_a_run_outlives_its_messages(redirection):
    assert run(ANNOTATE, redirection).returncode == 0
    assert bp.load("out.h5").converged
    assert run(ANNOTATE, redirection).returncode == 2


def test_messages_never_stray_into_the_table():
    done = run(QUERY, "2>&-")
    assert (done.returncode, [line.split("\t")[0] for line in done.stdout.splitlines()]) == (
        0,
        ["mutation", "APC"],
    )


@pytest.mark.parametrize("words", [(*QUERY, "-q"), LONG_TABLE, ("--help",)])
def test_a_reader_that_leaves_is_no_error(words):
    done = run(words, ">&0")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("words", [(*QUERY, "-q"), LONG_TABLE, ("--help",), ("--version",)])
def test_a_table_on_a_full_disk_is_one_error(words):
    done = run(words, ">/dev/full")
    assert done.returncode == 2
    assert re.fullmatch(r"Error: standard output cannot be written \(No space left.*\n", done.stderr)
