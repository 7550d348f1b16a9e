"""The commands `annotate` and `pack`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from ..api.annotate import Job
from ..api.support import Support
from ..errors import InputError, Unfinished
from ..io.hdf5.checkpoint import CheckpointFile
from ..io.hdf5.results import is_hdf5, write_input
from ..io.outputs import check_outputs, claiming, replacing
from ..report.files import check_threshold, restore, result_paths
from ..report.findings import describe_findings
from ..report.summary import describe_clades, describe_run
from ..runtime.control import Control
from ..runtime.parallel import Team
from ..runtime.settings import DEFAULT_SECONDS, Settings
from . import options as opt
from .display import showing_progress
from .grouping import with_options
from .inputs import Inputs
from .resuming import earlier_result, suffices
from .running import UNFINISHED, say, stopping_on_signals


@dataclass(frozen=True)
class Outputs:
    output: Path | None = None
    collapse: float | None = None
    report: bool = False
    resume: bool = False
    force: bool = False
    quiet: bool = False

    def tell(self, *lines: str) -> None:
        if not self.quiet:
            say("\n".join(lines))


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
    """Read, compute and write; return whether every value met the accuracy.

    Any other ranks are sent whether there is anything to compute.
    """
    output = outputs.output or inputs.matrix.parent / f"{inputs.matrix.stem}.support.nex"
    paths = result_paths(output, report=outputs.report)
    stored, saved = output.with_suffix(".h5"), output.with_suffix(".checkpoint.h5")
    check_threshold(outputs.collapse)
    with claiming([*paths, saved], inputs=inputs.paths, force=True):
        if saved.exists() and not (outputs.resume or outputs.force):
            raise InputError(
                f"{saved} holds an unfinished run. Go on with --resume, or start afresh with --force."
            )
        # What an unfinished run wrote is its own to replace.
        replaceable, resumable = outputs.force or saved.exists(), outputs.resume and stored.exists()
        check_outputs(paths, force=replaceable or resumable)
        job, description = inputs.job()
        checkpoint = CheckpointFile(saved, job.fingerprint, settings, resume=outputs.resume)
        settings = inputs.settle(job, settings, checkpoint)
        earlier = earlier_result(stored, job, settings, replaceable=replaceable) if resumable else None
        outputs.tell(description)
        if earlier and not saved.exists():
            if suffices(earlier, settings):
                _restore(earlier, output, outputs)
                team.share(False)
                return True
            settings = replace(settings, method=earlier.method)  # `auto` might sample what was exact.
        team.share(True)
        with stopping_on_signals(team.interrupt):
            support = _compute(job, settings, team, checkpoint, outputs, default_seconds)
            advice = " Repeat the command with --resume to go on." if saved.exists() else ""
            if earlier and earlier.converged and not (support.converged or outputs.force):
                raise Unfinished(
                    f"{support.posterior.verdict()}\nThe finished result in {stored} is kept.{advice}"
                )
            notes = support.write(output, force=True, collapse=outputs.collapse, report=outputs.report)
            if support.converged:
                checkpoint.discard()
        outputs.tell(describe_run(support), describe_clades(support), *notes, _wrote(paths))
        if not support.converged:
            if outputs.quiet:
                say(support.posterior.verdict())
            say(f"Values short of the accuracy are left off the tree and marked in the tables.{advice}")
        return support.converged


def _compute(
    job: Job,
    settings: Settings,
    team: Team,
    checkpoint: CheckpointFile,
    outputs: Outputs,
    default_seconds: float,
) -> Support:
    resuming = outputs.resume or settings.max_time is not None
    timed = replace(settings, max_time=settings.max_time or default_seconds)
    with showing_progress(outputs.quiet) as progress:
        return job.run(timed, team, Control(progress, checkpoint, team.interrupt, resuming))


def _restore(finished: Support, output: Path, outputs: Outputs) -> None:
    written = restore(finished, output, force=outputs.force, collapse=outputs.collapse, report=outputs.report)
    outputs.tell(
        f"{output.with_suffix('.h5')} is a finished run of this input, so nothing was computed.",
        finished.posterior.verdict(),
        *describe_findings(finished),
        describe_clades(finished),
        _wrote(written) if written else "No file was changed.",
    )


def _wrote(paths: list[Path]) -> str:
    return f"Wrote {', '.join(map(str, paths))}."


@with_options("inputs", Inputs, opt.MATRIX | opt.TREE)
def pack(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .h5 file to write.")],
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Check the input and store it in one HDF5 file, for a run under mpirun."""
    if not is_hdf5(output):
        raise InputError(f"{output}: packed input is HDF5. End the name with .h5.")
    with claiming([output], inputs=inputs.paths, force=force):
        job, description = inputs.job()
        with replacing([output]) as (draft,):
            write_input(draft, job.genotypes, job.tree)
    if not quiet:
        say(f"{description}\nWrote {output}.")
