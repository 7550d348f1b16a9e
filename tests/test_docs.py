"""The manual's examples run, and it names every option."""

import functools
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer.main

import dendropy_bipart as bp
from dendropy_bipart import cli

from .helpers import TESTS, command, read_tsv
from .launchers import launcher

ROOT = TESTS.parent
QUICK = {"seed": 1, "precision": 0.05}
"""Added to the examples of the learned model."""
PANEL_CLONES = ["", "APC,FBXW7,KRAS,TP53", "PIK3CA,SMAD4", "BRAF,PTEN,TCF7L2", "ARID1A,ATM,SOX9"]
"""Those that the panel was simulated with."""
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


@pytest.fixture
def clone(folder):
    (folder / "examples").symlink_to(ROOT / "examples")


@pytest.fixture(scope="module")
def reference():
    """The example by the chain, which shares no arithmetic with the exact method."""
    genotypes = bp.read_genotypes(ROOT / "examples" / "tumour.tsv", fp=0.001, fn=0.2)
    tree = bp.read_tree(ROOT / "examples" / "tumour.nwk")
    return bp.annotate(tree, genotypes, model="published", method="mcmc", seed=1, precision=0.002)


@pytest.fixture(scope="module")
def learned():
    examples = ROOT / "examples"
    return bp.annotate(examples / "tumour.nwk", bp.read_genotypes(examples / "tumour.tsv"), **QUICK)


def blocks(page, language):
    return [
        block
        for block in re.findall(f"```{language}\n(.*?)```", PAGES[page], re.DOTALL)
        if "pytest" not in block
    ]


def shell(script):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if "mpirun" in script:
        environment["MPI4PY_LIBMPI"] = launcher("mpich").library
    done = subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def in_this_process(script):
    """For a page of many plain commands, each of which would spend most of its time on imports."""
    outcomes = [command(*line.partition(" > ")[0].split()[1:]) for line in script.splitlines()]
    assert [outcome.err for outcome in outcomes if outcome.code] == []
    return "".join(outcome.err for outcome in outcomes)


@pytest.mark.parametrize(
    "page", ["README.md", "tutorial.md", "tree-sampler.md", "migrating.md", "clusters.md"]
)
def test_the_commands_of_a_page(clone, folder, reference, learned, page):
    script = "".join(blocks(page, "sh")).replace("pip install . && ", "")
    sampling = r"(bipart annotate(?! example\.h5)|bipart\.sample) "
    script = re.sub(sampling, r"\1 --seed 1 --precision 0.05 ", script)
    said = in_this_process(script) if page == "tutorial.md" else shell(script).stderr
    assert re.search("Read (9 cells by 60|120 cells by 12) mutations", said)
    for table in folder.glob("*.clades.tsv"):
        stored = bp.load(table.name.replace(".clades.tsv", ".h5"))
        found, sets = read_tsv(table)["support"], stored.nodes.sets()
        if "APC" in stored.genotypes.mutations:
            assert stored.clones["mutations"].tolist() == PANEL_CLONES
            assert stored.labels.names == ["metastasis", "primary"]
        elif stored.model == "learned" and stored.genotypes.are_calls:
            np.testing.assert_allclose(found, learned.posterior.values(sets).support.value, rtol=1e-12)
        elif stored.method != "bclt":
            if stored.model == "learned":  # ScisTree's probabilities are the calls under the true rates.
                found = bp.annotate(stored.tree, stored.genotypes, method="exact").clades["support"]
            np.testing.assert_allclose(found, reference.posterior.values(sets).support.value, atol=0.04)


def test_the_python_example(clone, learned, capsys, monkeypatch):
    monkeypatch.setattr(bp, "annotate", functools.partial(bp.annotate, **QUICK))
    exec(*blocks("python.md", "python"), {})
    clade, supports = ["cell_1", "cell_2"], learned.clades["support"].dropna().tolist()
    assert any(0.1 < value < 0.9 for value in supports)
    answer = learned.query([(clade, "mut_1")])["probability"][0]
    wanted = [answer, *supports, learned.clade_support(clade)]
    printed = capsys.readouterr().out.splitlines()[-len(wanted) :]
    assert list(map(float, printed)) == pytest.approx(wanted, rel=1e-12)


def test_the_page_on_recombination_finds_its_breakpoints(clone):
    if not shutil.which("iqtree2"):
        pytest.skip("IQ-TREE is not installed")
    shell("".join(blocks("recombination.md", "sh")))
    names = {}
    exec(*blocks("recombination.md", "python"), names)
    for probability in (
        read_tsv("result.breakpoints.tsv")["probability"],
        names["result"].breakpoint_probability,
    ):
        sites = 500 * np.arange(1, len(probability) + 1)
        near = np.abs(sites - np.array([[6000], [13_200], [19_500]])) <= 1000
        assert (near @ probability > 0.9).all()
        assert probability[~near.any(axis=0)].max() < 0.5


def test_every_option_is_in_the_manual():
    commands = typer.main.get_command(cli.app).commands
    commands = [*commands.values(), *commands["recomb"].commands.values()]
    options = {flag for each in commands for item in each.params for flag in item.opts}
    manual = "".join(PAGES.values())
    assert [flag for flag in options if flag.startswith("--") and not re.search(f"{flag}\\b", manual)] == []


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            path = (ROOT if name == "README.md" else ROOT / "docs") / (target or name)
            assert path.exists(), (name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_script_for_the_papers_figures():
    table = runpy.run_path(str(ROOT / "examples" / "paper_figures.py"))["estimates"](8, 0.2, 0.25, 0)
    assert table.shape == (8, 4)
    assert (table["Markov chain"] - table["exact"]).abs().max() < 0.03


def test_the_scaling_check(folder):
    mpi = launcher("mpich")
    words = [
        sys.executable,
        ROOT / "mpi" / "scaling_check.py",
        "1",
        "2",
        "--cells",
        "7",
        "--launcher",
        mpi.words[0],
    ]
    done = subprocess.run(
        words, env=os.environ | {"MPI4PY_LIBMPI": mpi.library}, capture_output=True, text=True
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 3), done.stderr
