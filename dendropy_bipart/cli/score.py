"""The command `score`."""

import dataclasses
import itertools
import sys
from typing import Annotated

import typer

from ..api.score import score_fitted
from ..io.tables import write_table
from ..io.trees.any_tree import stream_inferred
from ..runtime.settings import Method, Settings
from . import options as opt
from .grouping import with_options
from .inputs import Inputs
from .running import say


@with_options("inputs", Inputs, opt.MATRIX | opt.TREES, tree=dataclasses.MISSING)
@with_options("settings", Settings, opt.SCORING, method=Method.BCLT)
def score(
    inputs: Inputs,
    settings: Settings,
    best_first: Annotated[
        bool, typer.Option("--best-first", help="Sort the rows; else they follow the file.")
    ] = False,
    quiet: opt.Quiet = False,
) -> None:
    """Print, for each tree, the log probability that the true genotypes fit it."""
    assert inputs.tree is not None
    trees = stream_inferred(inputs.tree, inputs.groups)
    first = next(trees)
    fitter, _ = inputs.fitter(first)
    table = score_fitted(itertools.chain([first], trees), fitter, settings, f"{inputs.tree}, tree")
    ranked = table.sort_values("log_probability", ascending=False, kind="stable")
    write_table(ranked if best_first else table, sys.stdout)
    if not quiet:
        best = ", ".join(f"{row.tree} ({row.log_probability:.2f})" for row in ranked.head(3).itertuples())
        say(f"{fitter.describe()}\nScored {len(table):,} trees on {table.attrs['device']}. Best: {best}.")
