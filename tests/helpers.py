import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart import cli
from dendropy_bipart.engines.chain.chain import SAMPLE
from dendropy_bipart.engines.chain.runner import Runner
from dendropy_bipart.io.trees.newick import parse_trees
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.runtime.control import Control

TESTS = Path(__file__).parent
REFERENCE = TESTS / "reference"
CASES = {
    case["matrix"].removesuffix(".tsv"): case for case in json.loads((REFERENCE / "values.json").read_text())
}

TABLE = "cell\tTP53\tKRAS\tAPC\nc_1\t1\t1\t0\nc_2\t1\t1\t3\nc_3\t1\t0\t1\nc_4\t0\t?\t1\n"
TREE = "((c_1,c_2),(c_3,c_4));\n"
RATES = ("--fp", "0.01", "--fn", "0.2")
PUBLISHED = ("--model", "published")


def reference_genotypes(name):
    case = CASES[name]
    return bp.read_genotypes(REFERENCE / case["matrix"], fp=case["fp"], fn=case["fn"])


def by_lineage():
    """Calls: m0 to m11 are in a, b and c, the next 12 in d, e and f, and the last 4 in all. Four have dropped out."""
    calls = np.repeat([[1, 0, 1], [0, 1, 1]], 3, axis=0).repeat([12, 12, 4], axis=1)
    calls[[0, 1, 3, 5], [0, 1, 12, 24]] = 0
    return pd.DataFrame(calls, list("abcdef"), [f"m{column}" for column in range(28)])


def from_log_odds(log_odds):
    n, m = np.shape(log_odds)
    return bp.Genotypes(log_odds, [f"c{i}" for i in range(n)], [f"m{j}" for j in range(m)])


def as_rows(clades, n):
    return np.array([[cell in clade for cell in range(n)] for clade in clades], dtype=bool).reshape(-1, n)


def as_sets(clades, n):
    return CellSets.from_rows(as_rows(clades, n))


def assert_agrees(sampled, exact):
    """Every sampled value is a number, with a small error, and within four of those of the exact one."""
    assert sampled.converged
    for name, rows in (("probability", slice(None)), ("support", exact.nodes.non_trivial)):
        found, wanted = getattr(sampled.values, name), getattr(exact.values, name)
        assert np.all(found.se[rows] <= sampled.posterior.precision)
        assert np.all(np.abs(found.value - wanted.value)[rows] <= 4 * found.se[rows] + 0.001)


def tree_of(text):
    return parse_trees(text, "test")[0]


def leaves_below(node):
    return frozenset(leaf.taxon.label for leaf in node.leaf_iter())


def clades_of(tree):
    return {leaves_below(node) for node in tree.internal_nodes()}


def read_tsv(source):
    return pd.read_csv(source, sep="\t")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def table(self):
        return read_tsv(io.StringIO(self.out))


def command(*arguments):
    """Run `dendropy-bipart` in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["dendropy-bipart", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            return Outcome(ending.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def stop_after(patch, sweeps, *, warm_up=True):
    """Make time run out once each run has made so many sweeps, counting those of the `warm_up` or not."""
    made, sweep_runs = [0], Runner.sweep

    def counting(runner, chain, count):
        if warm_up or chain.phase == SAMPLE:
            count = min(count, sweeps - made[0])
            made[0] += count
        sweep_runs(runner, chain, count)

    patch.setattr(Runner, "sweep", counting)
    patch.setattr(Control, "seconds_left", property(lambda self: 100.0 * (made[0] < sweeps)))


def figtree_labels(path):
    """Each text that FigTree draws, and how far down it stands."""
    if not shutil.which("figtree"):
        pytest.skip("FigTree is not installed")
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    subprocess.run(
        ["figtree", "-graphic", "SVG", path, "tree.svg"], check=True, capture_output=True, env=environment
    )
    labels = []
    for group in ElementTree.parse("tree.svg").iter("{http://www.w3.org/2000/svg}g"):
        for text in group.findall("{http://www.w3.org/2000/svg}text"):
            shift = re.findall(r"[-\d.]+", text.get("transform") or group.get("transform") or "0")[-1]
            labels.append((text.text, float(text.get("y")) + float(shift)))
    return labels
