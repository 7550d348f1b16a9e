"""The commands that run under mpirun."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..annotate import assist
from ..errors import InputError
from ..io.hdf5 import is_hdf5
from ..parallel import launched_team
from ..settings import Device, Method, Settings, Weighting
from . import options as opt
from .annotate import Outputs, annotate_files
from .inputs import Inputs
from .running import UNFINISHED, stopping_on_signals

Packed = Annotated[Path, typer.Argument(metavar="INPUT.h5", help="Written by `dendropy-bipart pack`.")]


def exact(
    packed: Packed,
    output: opt.Output = None,
    tolerance: opt.Tolerance = Settings.tolerance,
    max_time: Annotated[float, typer.Option(metavar="SECONDS", help="Time limit.")] = 86_400,
    threads: opt.Threads = None,
    checkpoint_every: opt.CheckpointEvery = Settings.checkpoint_every,
    resume: opt.Resume = False,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Compute exact support, on all the ranks that mpirun starts, or on this machine without it."""
    settings = Settings(
        method=Method.EXACT,
        tolerance=tolerance,
        max_time=max_time,
        checkpoint_every=checkpoint_every,
        threads=threads,
    )
    _run(packed, Outputs(output, resume, force, quiet), settings)


def sample(
    packed: Packed,
    output: opt.Output = None,
    method: Annotated[Literal["mcmc", "bclt"], typer.Option(help="How to sample.")] = "mcmc",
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
    """Estimate support by sampling, on all the ranks that mpirun starts, or on this machine without it."""
    settings = Settings(
        method=method,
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
    _run(packed, Outputs(output, resume, force, quiet), settings)


def _run(packed: Path, outputs: Outputs, settings: Settings) -> None:
    with launched_team(settings.threads) as team:
        if not is_hdf5(packed):
            raise InputError(f"{packed} is not an .h5 file. Make one with `dendropy-bipart pack`.")
        if not team.leads:
            with stopping_on_signals(team.interrupt):
                assist(team)
            return
        converged = annotate_files(Inputs(packed), outputs, settings, team)
    if not converged:
        raise typer.Exit(UNFINISHED)
