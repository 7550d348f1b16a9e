"""The commands that run under mpirun."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..api.annotate import assist
from ..errors import InputError
from ..io.hdf5.results import is_hdf5
from ..runtime.parallel import launched_team
from ..runtime.settings import DEFAULT_SECONDS, Model, Settings
from . import options as opt
from .annotate import Outputs, annotate_files
from .grouping import with_options
from .inputs import Inputs
from .running import UNFINISHED, stopping_on_signals

Packed = Annotated[Path, typer.Argument(metavar="INPUT.h5", help="Written by `dendropy-bipart pack`.")]


_EXACT = opt.EXACT | {
    "model": Annotated[Model | None, typer.Option(help="Only the published model has exact values.")],
    "max_time": Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Time limit; a day if not given.")
    ],
}
_SAMPLERS = {"method": Annotated[Literal["mcmc", "bclt"], typer.Option(help="How to sample.")]}


@with_options("outputs", Outputs, opt.OUTPUT)
@with_options(
    "settings",
    Settings,
    _EXACT | opt.SAVING | {"threads": opt.SCORING["threads"]},
    method="exact",
)
def exact(packed: Packed, outputs: Outputs, settings: Settings) -> None:
    """Compute the published model exactly, on all the ranks that mpirun starts, or on this machine without it."""
    _run(packed, outputs, settings, 86_400)


@with_options("outputs", Outputs, opt.OUTPUT)
@with_options(
    "settings",
    Settings,
    opt.MODEL | _SAMPLERS | opt.SAMPLING | opt.TIME | opt.SAVING | opt.SCORING,
    method="mcmc",
)
def sample(packed: Packed, outputs: Outputs, settings: Settings) -> None:
    """Estimate support by sampling, on all the ranks that mpirun starts, or on this machine without it."""
    _run(packed, outputs, settings, DEFAULT_SECONDS)


def _run(packed: Path, outputs: Outputs, settings: Settings, default_seconds: float) -> None:
    with launched_team(settings.threads) as team:
        if not is_hdf5(packed):
            raise InputError(f"{packed} is not an .h5 file. Make one with `dendropy-bipart pack`.")
        if not team.leads:
            with stopping_on_signals(team.interrupt):
                if team.receive():  # A finished run that is resumed has no work for the ranks.
                    assist(team)
            return
        succeeded = annotate_files(Inputs(packed), outputs, settings, team, default_seconds)
    if not succeeded:
        raise typer.Exit(UNFINISHED)
