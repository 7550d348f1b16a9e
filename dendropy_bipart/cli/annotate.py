"""The commands `annotate` and `pack`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..io.files import check_outputs, replacing
from ..io.hdf5 import is_hdf5, write_input
from ..io.results import result_paths
from ..parallel import Team
from ..settings import Method, Settings
from . import options as opt
from .display import describe_clades, describe_input, describe_run, showing_progress
from .inputs import Inputs
from .running import UNFINISHED, say


def annotate(
    matrix: opt.Matrix,
    tree: opt.Tree = None,
    output: opt.Output = None,
    fp: opt.Fp = None,
    fn: opt.Fn = None,
    format: opt.MatrixFormat = None,
    cells: opt.Cells = None,
    outgroup: opt.Outgroup = None,
    tree_index: opt.TreeIndex = None,
    method: opt.Engine = Method.AUTO,
    tolerance: opt.Tolerance = Settings.tolerance,
    max_time: opt.MaxTime = Settings.max_time,
    threads: opt.Threads = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Put the support of every clade, and its mutations, on a tree."""
    settings = Settings(method=method, tolerance=tolerance, max_time=max_time, threads=threads)
    inputs = Inputs(matrix, tree, fp, fn, format, cells, outgroup, tree_index)
    if not annotate_files(inputs, output, settings, Team(threads), force=force, quiet=quiet):
        raise typer.Exit(UNFINISHED)


def annotate_files(
    inputs: Inputs, output: Path | None, settings: Settings, team: Team, *, force: bool, quiet: bool
) -> bool:
    """Read, compute and write; return whether every value met the accuracy."""
    paths = result_paths(output or inputs.matrix.parent / f"{inputs.matrix.stem}.support.nex")
    check_outputs(paths, inputs=inputs.paths, force=force)
    job = inputs.job()
    if not quiet:
        say(describe_input(job.genotypes))
    with showing_progress(quiet) as progress:
        support = job.run(settings, team, progress)
    support.write(paths[0], force=force)
    if not quiet:
        say(
            "\n".join(
                [describe_run(support), describe_clades(support), f"Wrote {', '.join(map(str, paths))}."]
            )
        )
    elif not support.converged:
        say(support.posterior.verdict())
    return support.converged


def pack(
    matrix: opt.Matrix,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .h5 file to write.")],
    tree: opt.Tree = None,
    fp: opt.Fp = None,
    fn: opt.Fn = None,
    format: opt.MatrixFormat = None,
    cells: opt.Cells = None,
    outgroup: opt.Outgroup = None,
    tree_index: opt.TreeIndex = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Check the input and store it in one HDF5 file, for a run under mpirun."""
    inputs = Inputs(matrix, tree, fp, fn, format, cells, outgroup, tree_index)
    check_outputs([output], inputs=inputs.paths, force=force)
    if not is_hdf5(output):
        raise InputError(f"{output}: packed input is HDF5. End the name with .h5.")
    job = inputs.job()
    with replacing([output]) as (draft,):
        write_input(draft, job.genotypes, job.tree)
    if not quiet:
        say(f"{describe_input(job.genotypes)}\nWrote {output}.")
