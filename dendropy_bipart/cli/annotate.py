"""The commands `annotate` and `pack`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from ..api.annotate import Job
from ..api.support import Support, load
from ..errors import InputError, Unfinished
from ..io.hdf5.checkpoint import CheckpointFile
from ..io.hdf5.results import holds_result, is_hdf5, write_input
from ..io.labels import read_labels
from ..io.outputs import check_outputs, claiming, replacing
from ..model.labels import Labels
from ..report.files import check_threshold, foreign, paths_of, restore, result_paths
from ..report.summary import describe_time, summarise
from ..runtime.control import Control
from ..runtime.parallel import Team
from ..runtime.settings import DEFAULT_SECONDS, Method, Settings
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
    labels: Path | None = None
    report: bool = False
    resume: bool = False
    exit_zero: bool = False
    force: bool = False
    quiet: bool = False

    def tell(self, *lines: str) -> None:
        if not self.quiet:
            say("\n".join(lines))

    def tree_path(self, inputs: Inputs) -> Path:
        return self.output or inputs.matrix.parent / f"{inputs.matrix.stem}.support.nex"

    def sources(self, inputs: Inputs) -> list[Path]:
        return inputs.paths + ([self.labels] if self.labels else [])


_SAMPLES_ANEW = {*opt.ANY_METHOD, *opt.SAVING, "cells", "groups", "resume"} - {"threads"}


@with_options("inputs", Inputs, opt.MATRIX | opt.TREE)
@with_options("outputs", Outputs, opt.OUTPUT)
@with_options("settings", Settings, opt.ANY_METHOD | opt.SAVING)
def annotate(context: typer.Context, inputs: Inputs, outputs: Outputs, settings: Settings) -> None:
    """Find the clones and the order of mutations, and put the support of every clade on a tree."""
    sources = (context.get_parameter_source(name) for name in _SAMPLES_ANEW)
    anew = any(source and source.name != "DEFAULT" for source in sources)
    if not anew and inputs.is_stored and holds_result(inputs.matrix):
        succeeded = _annotate_stored(inputs, outputs)
    else:
        succeeded = annotate_files(inputs, outputs, settings, Team(settings.threads))
    if not succeeded:
        raise typer.Exit(UNFINISHED)


def _annotate_stored(inputs: Inputs, outputs: Outputs) -> bool:
    """Write the files of a finished result again, perhaps for another tree."""
    check_threshold(outputs.collapse)
    support, output = load(inputs.matrix), outputs.tree_path(inputs)
    support = support.with_labels(outputs.labels) if outputs.labels else support
    paths = list(paths_of(support, output, outputs.report).values())
    with claiming(paths, inputs=outputs.sources(inputs), force=outputs.force):
        job, description = inputs.job()
        if job.genotypes.cells != support.genotypes.cells:
            raise InputError(
                f"{inputs.tree} leaves out doublets that {inputs.matrix} includes. Add --seed to sample again."
            )
        if inputs.tree:
            support = support.for_tree(job.tree)
            support.provenance["notes"] = list(job.notes)
        outputs.tell(description, f"{inputs.matrix} is a result, so nothing was sampled.")
        notes = support.write(output, force=True, collapse=outputs.collapse, report=outputs.report)
    _conclude(support, outputs, [*notes, _wrote(paths)], " An option of the computation samples again.")
    return support.converged or outputs.exit_zero


def annotate_files(
    inputs: Inputs, outputs: Outputs, settings: Settings, team: Team, default_seconds: float = DEFAULT_SECONDS
) -> bool:
    """Read, compute and write; return whether the exit code is 0.

    Any other ranks are sent whether there is anything to compute.
    """
    output, chain = outputs.tree_path(inputs), settings.method in (Method.AUTO, Method.MCMC)
    paths = result_paths(output, chain=chain, labels=bool(outputs.labels), report=outputs.report)
    stored, saved = output.with_suffix(".h5"), output.with_suffix(".checkpoint.h5")
    check_threshold(outputs.collapse)
    with claiming([*paths.values(), saved], inputs=outputs.sources(inputs), force=True):
        if saved.exists() and not (outputs.resume or outputs.force):
            raise InputError(
                f"{saved} holds an unfinished run. Go on with --resume, or start afresh with --force."
            )
        # What an unfinished run wrote is its own to replace.
        replaceable, resumable = outputs.force or saved.exists(), outputs.resume and stored.exists()
        check_outputs(paths.values(), force=replaceable or resumable)
        check_outputs(foreign(paths), force=outputs.force)
        job, description = inputs.job()
        labels = read_labels(outputs.labels, job.genotypes) if outputs.labels else None
        checkpoint = CheckpointFile(saved, job.fingerprint, settings, resume=outputs.resume)
        settings = inputs.settle(job, settings, checkpoint)
        earlier = earlier_result(stored, job, settings, replaceable=replaceable) if resumable else None
        outputs.tell(description)
        if earlier and not saved.exists():
            if suffices(earlier, settings):
                _restore(earlier, labels, output, outputs)
                team.share(False)
                return True
            settings = replace(settings, method=earlier.method)  # `auto` might sample what was exact.
        team.share(True)
        with stopping_on_signals(team.interrupt):
            support = replace(
                _compute(job, settings, team, checkpoint, outputs, default_seconds), labels=labels
            )
            advice = " Repeat the command with --resume to go on." if saved.exists() else ""
            if earlier and earlier.converged and not (support.converged or outputs.force):
                raise Unfinished(f"{support.verdict}\nThe finished result in {stored} is kept.{advice}")
            notes = support.write(output, force=True, collapse=outputs.collapse, report=outputs.report)
            if support.converged:
                checkpoint.discard()
        written = _wrote(paths_of(support, output, outputs.report).values())
        _conclude(support, outputs, [describe_time(support), *notes, written], advice)
        return support.converged or (outputs.exit_zero and not team.interrupt.is_set())


def _conclude(support: Support, outputs: Outputs, notes: list[str], advice: str = "") -> None:
    if not outputs.quiet:
        outputs.tell(summarise(support), *notes)
    elif not support.converged:
        say(support.verdict)
    if not support.converged:
        say(f"Values short of the accuracy are left off the trees and marked in the tables.{advice}")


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


def _restore(earlier: Support, labels: Labels | None, output: Path, outputs: Outputs) -> None:
    finished = replace(earlier, labels=labels or earlier.labels)
    written = restore(
        finished,
        output,
        force=outputs.force,
        collapse=outputs.collapse,
        report=outputs.report,
        relabelled=finished.labels != earlier.labels,
    )
    outputs.tell(f"{output.with_suffix('.h5')} is a finished run of this input, so nothing was computed.")
    _conclude(finished, outputs, [_wrote(written) if written else "No file was changed."])


def _wrote(paths: Iterable[Path]) -> str:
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
