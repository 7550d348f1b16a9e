"""Real MPI launchers: MPICH from the `test` extra, and the system's Open MPI."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Launcher:
    words: list
    library: str

    def start(self, ranks, *arguments, library=None, **options):
        environment = os.environ | {
            "MPI4PY_LIBMPI": library or self.library,
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        words = [*self.words, "-n", str(ranks), sys.executable, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, env=environment, text=True, **pipes, **options)

    def run(self, ranks, *arguments, **options):
        with self.start(ranks, *arguments, **options) as job:
            try:
                out, err = job.communicate(timeout=300)
            finally:
                job.terminate()
        return subprocess.CompletedProcess(job.args, job.returncode, out, err)


def launcher(name):
    if name == "mpich":
        prefix = Path(sys.prefix)
        library = next(prefix.glob("lib/libmpi.*12*"), None)
        if library is None:
            pytest.skip("the mpich wheel is not installed")
        return Launcher([str(prefix / "bin" / "mpiexec")], str(library))
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("Debian's Open MPI is not installed")
    return Launcher(["mpirun.openmpi", "--oversubscribe"], "libmpi.so.40")


def ranks_of(job):
    """The Python processes below a launcher."""
    found, pending = [], [job.pid]
    for pid in pending:
        for task in Path(f"/proc/{pid}/task").glob("*"):
            pending += map(int, (task / "children").read_text().split())
        if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(sys.executable.encode()):
            found.append(pid)
    return found
