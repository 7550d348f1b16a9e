"""The commands `annotate` and `pack`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ..control import Control
from ..errors import InputError
from ..io.checkpoint import CheckpointFile
from ..io.files import check_outputs, replacing
from ..io.hdf5 import is_hdf5, write_input
from ..io.results import result_paths
from ..parallel import Team
from ..settings import Device, Method, Settings, Weighting
from . import options as opt
from .display import describe_clades, describe_input, describe_run, showing_progress
from .inputs import Inputs
from .running import UNFINISHED, say, stopping_on_signals


def annotate(
    matrix: opt.Matrix,
    tree: opt.Tree = None,
    output: opt.Output = None,
    fp: opt.Fp = None,
    fn: opt.Fn = None,
    format: opt.MatrixFormat = None,
    cells: opt.Cells = None,
    groups: opt.Groups = None,
    outgroup: opt.Outgroup = None,
    tree_index: opt.TreeIndex = None,
    method: opt.Engine = Method.AUTO,
    tolerance: opt.Tolerance = Settings.tolerance,
    precision: opt.Precision = Settings.precision,
    seed: opt.Seed = None,
    runs: opt.Runs = None,
    samples: opt.Samples = None,
    weights: opt.Weights = Weighting.DISTINCT,
    device: opt.Where = Device.AUTO,
    max_time: opt.MaxTime = Settings.max_time,
    threads: opt.Threads = None,
    checkpoint_every: opt.CheckpointEvery = Settings.checkpoint_every,
    resume: opt.Resume = False,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Put the support of every clade, and its mutations, on a tree."""
    settings = Settings(
        method=method,
        tolerance=tolerance,
        precision=precision,
        seed=seed,
        runs=runs,
        samples=samples,
        weights=weights,
        device=device,
        max_time=max_time,
        checkpoint_every=checkpoint_every,
        threads=threads,
    )
    inputs = Inputs(matrix, tree, fp, fn, format, cells, groups, outgroup, tree_index)
    if not annotate_files(inputs, Outputs(output, resume, force, quiet), settings, Team(threads)):
        raise typer.Exit(UNFINISHED)


@dataclass(frozen=True)
class Outputs:
    tree: Path | None
    resume: bool
    force: bool
    quiet: bool


def annotate_files(inputs: Inputs, outputs: Outputs, settings: Settings, team: Team) -> bool:
    """Read, compute and write; return whether every value met the accuracy."""
    paths = result_paths(outputs.tree or inputs.matrix.parent / f"{inputs.matrix.stem}.support.nex")
    saved = paths[0].with_suffix(".checkpoint.h5")
    if saved.exists() and not (outputs.resume or outputs.force):
        raise InputError(
            f"{saved} holds an unfinished run. Go on with --resume, or start afresh with --force."
        )
    # What an unfinished run wrote is its own to replace.
    force = outputs.force or saved.exists()
    check_outputs([*paths, saved], inputs=inputs.paths, force=force)
    job = inputs.job()
    checkpoint = CheckpointFile(saved, job.fingerprint(), resume=outputs.resume)
    tell = (lambda message: None) if outputs.quiet else say
    tell(describe_input(job.genotypes))
    with stopping_on_signals(team.interrupt):
        with showing_progress(outputs.quiet) as progress:
            support = job.run(settings, team, Control(progress, checkpoint, team.interrupt, outputs.resume))
        support.write(paths[0], force=force)
    tell("\n".join([describe_run(support), describe_clades(support), f"Wrote {', '.join(map(str, paths))}."]))
    if support.converged:
        checkpoint.discard()
    else:
        advice = "Values short of the accuracy are left off the tree and marked in the tables."
        advice += " Repeat the command with --resume to go on." * saved.exists()
        say(f"{support.posterior.verdict()}\n{advice}" if outputs.quiet else advice)
    return support.converged


def pack(
    matrix: opt.Matrix,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .h5 file to write.")],
    tree: opt.Tree = None,
    fp: opt.Fp = None,
    fn: opt.Fn = None,
    format: opt.MatrixFormat = None,
    cells: opt.Cells = None,
    groups: opt.Groups = None,
    outgroup: opt.Outgroup = None,
    tree_index: opt.TreeIndex = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Check the input and store it in one HDF5 file, for a run under mpirun."""
    inputs = Inputs(matrix, tree, fp, fn, format, cells, groups, outgroup, tree_index)
    check_outputs([output], inputs=inputs.paths, force=force)
    if not is_hdf5(output):
        raise InputError(f"{output}: packed input is HDF5. End the name with .h5.")
    job = inputs.job()
    with replacing([output]) as (draft,):
        write_input(draft, job.genotypes, job.tree)
    if not quiet:
        say(f"{describe_input(job.genotypes)}\nWrote {output}.")
