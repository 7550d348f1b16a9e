"""The commands that run under mpirun."""

from pathlib import Path
from typing import Annotated

import typer

from ..annotate import assist
from ..errors import InputError
from ..io.hdf5 import is_hdf5
from ..parallel import launched_team
from ..settings import Method, Settings
from . import options as opt
from .annotate import annotate_files
from .inputs import Inputs
from .running import UNFINISHED

Packed = Annotated[Path, typer.Argument(metavar="INPUT.h5", help="Written by `dendropy-bipart pack`.")]


def exact(
    packed: Packed,
    output: opt.Output = None,
    tolerance: opt.Tolerance = Settings.tolerance,
    max_time: opt.MaxTime = 86_400,
    threads: opt.Threads = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Compute exact support, on all the ranks that mpirun starts, or on this machine without it."""
    settings = Settings(method=Method.EXACT, tolerance=tolerance, max_time=max_time, threads=threads)
    _run(packed, output, settings, force=force, quiet=quiet)


def _run(packed: Path, output: Path | None, settings: Settings, *, force: bool, quiet: bool) -> None:
    with launched_team(settings.threads) as team:
        if not is_hdf5(packed):
            raise InputError(f"{packed} is not an .h5 file. Make one with `dendropy-bipart pack`.")
        if not team.leads:
            assist(settings, team)
            return
        converged = annotate_files(Inputs(packed), output, settings, team, force=force, quiet=quiet)
    if not converged:
        raise typer.Exit(UNFINISHED)
