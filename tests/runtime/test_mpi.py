"""Jobs under a real mpirun."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import dendropy_bipart as bp

from ..helpers import PUBLISHED, RATES, REFERENCE, TABLE, TESTS, command, contents
from ..launchers import launcher, ranks_of

EXACT = ("-m", "dendropy_bipart.exact", "in.h5")


@pytest.fixture(params=["mpich", "openmpi"])
def mpi(request):
    return launcher(request.param)


@pytest.fixture
def packed(folder):
    command(
        "pack", REFERENCE / "n8_m50.tsv", REFERENCE / "n8_m50.nwk", "--fp", 0.001, "--fn", 0.4, "-o", "in.h5"
    )


def assert_same_as_one_process(ranks, *options):
    command("annotate", "in.h5", "-o", "alone.nex", "--threads", 1, *options, *PUBLISHED)
    together, alone = bp.load("in.support.h5"), bp.load("alone.h5")
    np.testing.assert_allclose(together.posterior.probability, alone.posterior.probability, rtol=1e-10)
    np.testing.assert_allclose(together.posterior.support, alone.posterior.support, rtol=0, atol=1e-10)
    assert together.log_z == pytest.approx(alone.log_z, rel=1e-10)
    assert together.provenance["ranks"] == ranks
    assert together.provenance["threads"] <= max(ranks, os.cpu_count())


@pytest.mark.parametrize(
    ("mpi", "ranks"),
    [*(("mpich", ranks) for ranks in (1, 2, 3, 7)), ("openmpi", 1), ("openmpi", 3)],
    indirect=["mpi"],
)
def test_any_number_of_ranks_gives_the_same_values(mpi, packed, ranks):
    done = mpi.run(ranks, *EXACT)
    assert (done.returncode, done.stderr.count("Wrote")) == (0, 1), done.stderr
    assert_same_as_one_process(ranks)


def test_a_pruned_job_on_ranks(mpi, folder):
    command("pack", REFERENCE / "n12_m500.tsv", "--fp", 0.001, "--fn", 0.2, "-o", "in.h5")
    assert mpi.run(3, *EXACT).returncode == 0
    assert_same_as_one_process(3)


def test_more_ranks_than_work_units(mpi, folder):
    (folder / "m.tsv").write_text(TABLE)
    command("pack", "m.tsv", *RATES, "-o", "in.h5")
    assert mpi.run(3, *EXACT).returncode == 0
    assert_same_as_one_process(3)


def test_bad_input_is_reported_once(mpi, folder):
    (folder / "in.h5").write_text("not HDF5")
    done = mpi.run(3, *EXACT)
    assert (done.returncode, done.stderr.count("Error: in.h5")) == (2, 1)
    assert "Traceback" not in done.stderr


FAILING_RANK = """
import runpy
from dendropy_bipart.engines.exact.summation import Summation
from dendropy_bipart.runtime.parallel import launched_rank
if launched_rank() == 2:
    Summation.add_trees = lambda *arguments: 1 / 0
runpy.run_module("dendropy_bipart.exact", run_name="__main__")
"""


def test_an_error_on_one_rank_ends_the_job(mpi, packed, folder):
    before = contents(folder)
    done = mpi.run(3, "-c", FAILING_RANK, "in.h5")
    assert done.returncode == 1
    assert (done.stderr.count("rank 2 failed"), done.stderr.count("ZeroDivisionError")) == (1, 1)
    assert contents(folder) == before


@pytest.mark.parametrize(("starts", "loads"), [("mpich", "openmpi"), ("openmpi", "mpich")])
def test_a_launcher_of_another_mpi_is_an_error(packed, folder, starts, loads):
    done = launcher(starts).run(2, *EXACT, library=launcher(loads).library)
    assert (done.returncode, done.stderr.count("does not match")) == (2, 1)
    assert set(contents(folder)) == {"in.h5"}


@pytest.mark.parametrize(
    ("library", "offered", "plugin"),
    [("mpich", {}, "pmi2"), ("openmpi", {}, "pmix"), ("mpich", {"PMIX_RANK": "0"}, "pmi2")],
)
def test_srun_without_the_librarys_plugin_names_it(folder, library, offered, plugin):
    task = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "MPI4PY_LIBMPI": launcher(library).library}
    done = subprocess.run(
        [sys.executable, *EXACT], env=os.environ | task | offered, capture_output=True, text=True
    )
    assert f"`srun --mpi={plugin}`" in done.stderr
    if not offered:  # Otherwise the library decides whether it can start.
        assert (done.returncode, done.stderr.count("does not match")) == (2, 1)


@pytest.mark.parametrize("script", ["exact", "sample", "gpu"])
@pytest.mark.parametrize(("library", "plugin"), [("mpich", "pmi2"), ("openmpi", "pmix")])
def test_the_slurm_scripts_choose_the_librarys_plugin(script, library, plugin):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    words = [
        "bash",
        "-c",
        'srun() { echo "$@"; }; source "$0" in.h5 out.nex',
        TESTS.parent / "mpi" / f"{script}.slurm",
    ]
    environment = {"PATH": path, "MPI4PY_LIBMPI": launcher(library).library}
    printed = subprocess.check_output(words, env=environment, text=True, stderr=subprocess.STDOUT)
    assert printed.startswith(f"--mpi={plugin} ")


def test_a_launcher_without_mpi4py_is_an_error(mpi, packed, folder):
    (folder / "mpi4py.py").write_text("raise ImportError('not installed')")
    done = mpi.run(2, *EXACT)
    assert (done.returncode, done.stderr.count("Install the 'mpi' extra")) == (2, 1)
    assert not (folder / "in.support.nex").exists()


def test_the_chain_gives_the_same_values_on_ranks(mpi, packed):
    command("annotate", "in.h5", "--method", "mcmc", "--seed", 1, "-o", "alone.nex", *PUBLISHED)
    done = mpi.run(3, "-m", "dendropy_bipart.sample", "in.h5", "--seed", 1, *PUBLISHED)
    assert (done.returncode, done.stderr.count("in 3 ranks")) == (0, 1), done.stderr
    np.testing.assert_array_equal(
        bp.load("in.support.h5").posterior.states, bp.load("alone.h5").posterior.states
    )


NOTING_THE_CHECKS = """
import runpy
from pathlib import Path
from dendropy_bipart.engines.chain.findings import order
from dendropy_bipart.runtime.parallel import launched_rank
def noting(*arguments, count=order.count_order):
    Path(f"checked.{launched_rank()}").touch()
    return count(*arguments)
order.count_order = noting
runpy.run_module("dendropy_bipart.sample", run_name="__main__")
"""


def test_all_ranks_share_the_checks_and_the_errors_stay_the_same(packed, folder):
    options = ("--seed", 1, "--precision", 0.05, "--runs", 4)
    command("annotate", "in.h5", "-o", "alone.nex", *options)
    done = launcher("mpich").run(3, "-c", NOTING_THE_CHECKS, "in.h5", *options)
    assert (done.returncode, len(list(folder.glob("checked.*")))) == (0, 3), done.stderr
    together, alone = bp.load("in.support.h5"), bp.load("alone.h5")
    assert together.posterior.largest_se == alone.posterior.largest_se
    np.testing.assert_array_equal(together.values.probability.se, alone.values.probability.se)
    for table in ("clones", "cells"):
        assert (folder / f"in.support.{table}.tsv").read_text() == (folder / f"alone.{table}.tsv").read_text()


NOTING_THE_SEARCH = """
import runpy
from pathlib import Path
from dendropy_bipart.runtime.parallel import launched_rank
from dendropy_bipart.scoring.cpu import CpuBackend
def noting(backend, trees, around=CpuBackend.around):
    if len(trees) > 250:  # More than climb together.
        Path(f"searched.{launched_rank()}").touch()
    return around(backend, trees)
CpuBackend.around = noting
from dendropy_bipart.engines.bclt import crew
crew._PART_LOGS = 1000
runpy.run_module("dendropy_bipart.sample", run_name="__main__")
"""


@pytest.mark.parametrize("weights", ["distinct", "importance"])
def test_the_tree_sampler_gives_the_same_values_on_ranks(packed, folder, weights):
    options = ("--method", "bclt", "--seed", 1, "--weights", weights)
    alone = command("annotate", "in.h5", *options, "-o", "alone.nex", *PUBLISHED)
    done = launcher("mpich").run(3, "-c", NOTING_THE_SEARCH, "in.h5", *options)
    assert len(list(folder.glob("searched.*"))) == (3 if weights == "distinct" else 0), done.stderr
    assert (done.returncode, done.stderr.count("in 3 ranks")) == (alone.code, 1), done.stderr
    found, wanted = (bp.load(name).values.probability.value for name in ("in.support.h5", "alone.h5"))
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-10)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_job_resumes_on_another_number_of_ranks(folder, number):
    bp.simulate(9, 700, fp=0.001, fn=0.4, missing=0.8, seed=1).calls.to_csv("m.csv")
    command("pack", "m.csv", "--fp", 0.001, "--fn", 0.4, "-o", "in.h5")
    mpi, run = launcher("mpich"), (*EXACT, "--tolerance", 0, "--threads", 1)
    with mpi.start(2, *run, "--checkpoint-every", 0.1) as job:
        while not (folder / "in.support.checkpoint.h5").exists():
            assert job.poll() is None
            time.sleep(0.01)
        os.kill(ranks_of(job)[-1], number)
        job.communicate(timeout=60)
    assert job.returncode == 3 or (number == signal.SIGKILL and job.returncode)
    assert not (folder / "in.support.nex").exists()
    assert mpi.run(3, *run, "--resume").returncode == 0
    assert [name for name in contents(folder) if "checkpoint" in name] == []
    assert_same_as_one_process(3, "--tolerance", 0)
