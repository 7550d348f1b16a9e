"""The manual's examples run, and it names every option."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from dendropy_bipart import cli

from .helpers import TESTS
from .launchers import launcher

ROOT = TESTS.parent
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


@pytest.fixture
def clone(folder):
    (folder / "examples").symlink_to(ROOT / "examples")


@pytest.mark.parametrize(
    "page", ["README.md", "tutorial.md", "tree-sampler.md", "migrating.md", "clusters.md"]
)
def test_the_commands_of_a_page(clone, page):
    blocks = [
        block for block in re.findall(r"```sh\n(.*?)```", PAGES[page], re.DOTALL) if "pytest" not in block
    ]
    script = "".join(blocks).replace("pip install . && ", "")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if "mpirun" in script:
        environment["MPI4PY_LIBMPI"] = launcher("mpich").library
    done = subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, "Read 9 cells by 60 mutations" in done.stderr) == (0, True), done.stderr


def test_the_python_example(clone, capsys):
    exec(re.search(r"```python\n(.*?)```", PAGES["python.md"], re.DOTALL)[1], {})
    assert 0 <= float(capsys.readouterr().out.split()[-1]) <= 1


def test_every_option_is_in_the_manual():
    commands = typer.main.get_command(cli.app).commands
    options = {
        flag for name in commands if name != "recomb" for item in commands[name].params for flag in item.opts
    }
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
