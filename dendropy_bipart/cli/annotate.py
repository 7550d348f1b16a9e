"""The commands `annotate` and `pack`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from ..control import Control
from ..errors import InputError
from ..io.checkpoint import CheckpointFile
from ..io.files import check_outputs, replacing
from ..io.hdf5 import is_hdf5, write_input
from ..io.results import check_threshold, result_paths
from ..parallel import Team
from ..settings import DEFAULT_SECONDS, Settings
from . import options as opt
from .display import describe_clades, describe_run, showing_progress
from .grouping import with_options
from .inputs import Inputs
from .running import UNFINISHED, say, stopping_on_signals


@dataclass(frozen=True)
class Outputs:
    output: Path | None = None
    collapse: float | None = None
    report: bool = False
    resume: bool = False
    force: bool = False
    quiet: bool = False


@with_options("inputs", Inputs, opt.MATRIX | opt.TREE)
@with_options("outputs", Outputs, opt.OUTPUT)
@with_options("settings", Settings, opt.ANY_METHOD | opt.SAVING)
def annotate(inputs: Inputs, outputs: Outputs, settings: Settings) -> None:
    """Put the support of every clade, and its mutations, on a tree."""
    if not annotate_files(inputs, outputs, settings, Team(settings.threads)):
        raise typer.Exit(UNFINISHED)


def annotate_files(
    inputs: Inputs, outputs: Outputs, settings: Settings, team: Team, default_seconds: float = DEFAULT_SECONDS
) -> bool:
    """Read, compute and write; return whether every value met the accuracy."""
    paths = result_paths(
        outputs.output or inputs.matrix.parent / f"{inputs.matrix.stem}.support.nex", report=outputs.report
    )
    check_threshold(outputs.collapse)
    saved = paths[0].with_suffix(".checkpoint.h5")
    if saved.exists() and not (outputs.resume or outputs.force):
        raise InputError(
            f"{saved} holds an unfinished run. Go on with --resume, or start afresh with --force."
        )
    # What an unfinished run wrote is its own to replace.
    force = outputs.force or saved.exists()
    check_outputs([*paths, saved], inputs=inputs.paths, force=force)
    job, description = inputs.job()
    checkpoint = CheckpointFile(saved, job.fingerprint(), resume=outputs.resume)
    resuming = outputs.resume or settings.max_time is not None
    settings = replace(settings, max_time=settings.max_time or default_seconds)
    tell = (lambda message: None) if outputs.quiet else say
    tell(description)
    with stopping_on_signals(team.interrupt):
        with showing_progress(outputs.quiet) as progress:
            support = job.run(settings, team, Control(progress, checkpoint, team.interrupt, resuming))
        notes = support.write(paths[0], force=force, collapse=outputs.collapse, report=outputs.report)
    tell(
        "\n".join(
            [describe_run(support), describe_clades(support), *notes, f"Wrote {', '.join(map(str, paths))}."]
        )
    )
    if support.converged:
        checkpoint.discard()
    else:
        advice = "Values short of the accuracy are left off the tree and marked in the tables."
        advice += " Repeat the command with --resume to go on." * saved.exists()
        say(f"{support.posterior.verdict()}\n{advice}" if outputs.quiet else advice)
    return support.converged


@with_options("inputs", Inputs, opt.MATRIX | opt.TREE)
def pack(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .h5 file to write.")],
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Check the input and store it in one HDF5 file, for a run under mpirun."""
    check_outputs([output], inputs=inputs.paths, force=force)
    if not is_hdf5(output):
        raise InputError(f"{output}: packed input is HDF5. End the name with .h5.")
    job, description = inputs.job()
    with replacing([output]) as (draft,):
        write_input(draft, job.genotypes, job.tree)
    if not quiet:
        say(f"{description}\nWrote {output}.")
