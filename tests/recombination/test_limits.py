"""Limits on size, memory and time, and progress."""

import itertools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dendropy_bipart import InputError, Unfinished
from dendropy_bipart import recombination as rc
from dendropy_bipart.cli import recomb
from dendropy_bipart.recombination import limits
from dendropy_bipart.recombination.inference import breakpoints, correlation
from dendropy_bipart.recombination.prior import transfer

from ..helpers import command, contents
from . import literal

SMALL = ["((A,B),C,(D,E));", "((A,C),B,(D,E));", "((A,B),D,(C,E));"]
COMMANDS = {
    "distribution trees.nwk --tree-index 1": "Counting topologies",
    "distribution trees.nwk --tree-index 1 --by-shape": "Listing the shapes",
    "prior --taxa 9 --segments 5 --beta 1": "Counting pairs of shapes",
    "correlation trees.nwk --unweighted --plot out.svg": "Shuffling",
    "candidates trees.nwk -o out.nwk": "Building trees",
    "breakpoints trees.nwk scores.partlh -o out.nex": "Summing over sequences",
}


@pytest.fixture(autouse=True)
def inputs(folder, monkeypatch):
    monkeypatch.setattr(transfer, "_BUILT", {})
    Path("trees.nwk").write_text("\n".join(SMALL))
    Path("scores.partlh").write_text("3 2\nTree1 -1 -9\nTree2 -9 -1\nTree3 -5 -5\n")


def balanced(start, stop):
    middle = (start + stop) // 2
    return f"t{start}" if middle == start else f"({balanced(start, middle)},{balanced(middle, stop)})"


def set_clock(monkeypatch, step):
    """Each look at the clock finds it `step` seconds later."""
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=itertools.count(0, step).__next__))


def refusal(folder, words, code=2):
    before = contents(folder)
    outcome = command("recomb", *words.split(), "--quiet")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (code, "", 1)
    assert contents(folder) == before
    return outcome.err


@pytest.mark.parametrize(
    ("words", "taxa", "count", "message"),
    [
        (
            "candidates big.nwk -o out.nwk",
            1000,
            1,
            "1,995 candidate trees, and on 1,000 taxa the limit is 1,500",
        ),
        ("distribution big.nwk", 1001, 1, "1,001 taxa, and the limit is 1,000"),
        ("prior --trees big.nwk --beta 1", 1001, 1, "1,001 taxa, and the limit is 1,000"),
        ("breakpoints big.nwk scores.partlh", 1001, 1, "1,001 taxa, and the limit is 1,000"),
        ("breakpoints big.nwk scores.partlh", 4, 12_001, "the limit is 12,000"),
        ("correlation big.nwk --unweighted", 4, 10_001, "the limit is 10,000"),
    ],
)
def test_input_past_a_limit_is_not_read_to_its_end(folder, words, taxa, count, message):
    tree = balanced(0, taxa) + ";"
    Path("big.nwk").write_text(f"{tree}\n" * count + "(A,B,(C,D));\n(never,read));\n")
    assert message in refusal(folder, words)


def test_python_refuses_a_wide_tree_before_listing_its_neighbours(monkeypatch):
    monkeypatch.setattr(breakpoints, "nni_neighbours", lambda *given: pytest.fail("it began"))
    with pytest.raises(InputError, match="the limit is 1,726"):
        rc.candidate_trees([literal.parse(balanced(0, 869) + ";")])


def test_too_many_lags(monkeypatch):
    monkeypatch.setattr(correlation, "MAX_LAGS", 2)
    trees = rc.read_supports(list(map(literal.parse, SMALL)), unweighted=True)
    with pytest.raises(InputError, match="Lower --max-lag"):
        rc.correlation_test(trees, positions=[0, 1, 3])


@pytest.mark.parametrize(
    ("words", "memory", "what"),
    [
        ("prior --taxa 18 --segments 5 --beta 1", 1e9, "shape tables for 18 taxa"),
        ("correlation trees.nwk --unweighted", 200, "Comparing 3 trees"),
        ("candidates trees.nwk -o out.nwk", 1e4, r"\d+ candidates"),
        ("breakpoints trees.nwk scores.partlh", 200, "Reading scores.partlh"),
        ("breakpoints trees.nwk scores.partlh", 400, "2 segments by 3 candidates"),
        ("breakpoints trees.nwk scores.partlh -o out.nex", 1e4, "Writing 2 trees on 5 taxa"),
        ("prior --trees many.nwk --beta 1", 1e7, "trees read so far"),
    ],
)
def test_memory_is_checked(folder, monkeypatch, words, memory, what):
    Path("many.nwk").write_text(SMALL[0] * 2100)
    monkeypatch.setattr(limits, "memory_bytes", lambda: memory)
    assert re.search(f"{what} would take .* GB of memory", refusal(folder, words))


@pytest.mark.parametrize("words", COMMANDS)
def test_time_runs_out(folder, monkeypatch, words):
    set_clock(monkeypatch, 1)
    assert "Allow more --max-time" in refusal(folder, f"{words} --max-time 3.5", code=3)
    assert "--max-time is 0" in refusal(folder, f"{words} --max-time 0")


def test_a_hopeless_job_is_refused_from_its_pace(folder, monkeypatch):
    set_clock(monkeypatch, 1)  # A second for each of 301 batches.
    words = "correlation trees.nwk --unweighted --permutations 10000000 --max-time 100"
    assert "Shuffling would take about 5 minutes" in refusal(folder, words)


def test_a_job_that_fits_is_left_alone(monkeypatch):
    set_clock(monkeypatch, 1)
    progress = rc.time_limit(100)
    for done in np.linspace(0, 1, 100):
        progress("Working", done)
    with pytest.raises(Unfinished):
        progress("Working", 1)


@pytest.mark.parametrize("words", COMMANDS)
def test_a_long_job_shows_its_progress(monkeypatch, words):
    monkeypatch.setattr(recomb, "_SILENT_SECONDS", 0)
    outcome = command("recomb", *words.split())
    assert (outcome.code, COMMANDS[words] in outcome.err) == (0, True)


def test_the_share_done_rises_to_the_end():
    shares = []
    rc.infer_breakpoints(
        list(map(literal.parse, SMALL)),
        -np.eye(3),
        beta=1,
        progress=lambda stage, done: shares.append(done) if stage.startswith("Summing") else None,
    )
    assert shares == [0.25, 0.5, 0.75, 0.99]
