"""The commands that run under mpirun."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..annotate import assist
from ..control import Control
from ..errors import InputError
from ..io.hdf5 import is_hdf5
from ..parallel import launched_team
from ..settings import Method, Settings
from . import options as opt
from .annotate import Outputs, annotate_files
from .inputs import Inputs
from .running import UNFINISHED, stopping_on_signals

Packed = Annotated[Path, typer.Argument(metavar="INPUT.h5", help="Written by `dendropy-bipart pack`.")]


def exact(
    packed: Packed,
    output: opt.Output = None,
    tolerance: opt.Tolerance = Settings.tolerance,
    max_time: opt.MaxTime = 86_400,
    threads: opt.Threads = None,
    resume: opt.Resume = False,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Compute exact support, on all the ranks that mpirun starts, or on this machine without it."""
    settings = Settings(method=Method.EXACT, tolerance=tolerance, max_time=max_time, threads=threads)
    _run(packed, Outputs(output, resume, force, quiet), settings)


def sample(
    packed: Packed,
    output: opt.Output = None,
    method: Annotated[Literal["mcmc"], typer.Option(help="How to sample.")] = "mcmc",
    precision: opt.Precision = Settings.precision,
    seed: opt.Seed = None,
    runs: opt.Runs = None,
    max_time: opt.MaxTime = Settings.max_time,
    threads: opt.Threads = None,
    resume: opt.Resume = False,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Estimate support by sampling, on all the ranks that mpirun starts, or on this machine without it."""
    settings = Settings(
        method=method, precision=precision, seed=seed, runs=runs, max_time=max_time, threads=threads
    )
    _run(packed, Outputs(output, resume, force, quiet), settings)


def _run(packed: Path, outputs: Outputs, settings: Settings) -> None:
    with launched_team(settings.threads) as team:
        if not is_hdf5(packed):
            raise InputError(f"{packed} is not an .h5 file. Make one with `dendropy-bipart pack`.")
        if not team.leads:
            with stopping_on_signals() as interrupt:
                assist(team, Control(interrupt=interrupt))
            return
        converged = annotate_files(Inputs(packed), outputs, settings, team)
    if not converged:
        raise typer.Exit(UNFINISHED)
