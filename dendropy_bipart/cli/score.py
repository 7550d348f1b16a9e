"""The command `score`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..io.tables import write_table
from ..io.trees import stream_trees
from ..score import score as score_trees
from ..settings import Device
from . import options as opt
from .display import describe_input
from .inputs import Inputs
from .running import say


def score(
    matrix: opt.Matrix,
    trees: Annotated[Path, typer.Argument(help="Newick or NEXUS file of any number of trees.")],
    fp: opt.Fp = None,
    fn: opt.Fn = None,
    format: opt.MatrixFormat = None,
    cells: opt.Cells = None,
    groups: opt.Groups = None,
    outgroup: opt.Outgroup = None,
    device: opt.Where = Device.AUTO,
    threads: opt.Threads = None,
    best_first: Annotated[
        bool, typer.Option("--best-first", help="Sort the rows; else they follow the file.")
    ] = False,
    quiet: opt.Quiet = False,
) -> None:
    """Print, for each tree, the log probability that the true genotypes fit it."""
    inputs = Inputs(matrix, trees, fp, fn, format, cells, groups, outgroup)
    source = inputs.source()
    try:
        table = score_trees(
            map(source.fitted, stream_trees(trees)), source.genotypes, device=device, threads=threads
        )
    except InputError as error:
        raise InputError(f"{trees}, {error}" if str(error).startswith("tree ") else str(error)) from None
    ranked = table.sort_values("log_probability", ascending=False, kind="stable")
    write_table(ranked if best_first else table, sys.stdout)
    if not quiet:
        best = ", ".join(f"{row.tree} ({row.log_probability:.2f})" for row in ranked.head(3).itertuples())
        say(
            f"{describe_input(source.genotypes)}\nScored {len(table):,} trees on {table.attrs['device']}. Best: {best}."
        )
