"""The commands `order`, `genotypes` and `compare`, which read a stored result."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..api.support import load
from ..errors import naming
from . import options as opt
from .running import print_marked


def order(
    result: opt.Stored,
    mutations: Annotated[
        list[str] | None, Argument(metavar="[A B]", help="Two or more mutations; all if none is named.")
    ] = None,
    exit_zero: opt.ExitZero = False,
) -> None:
    """Print the probability that one mutation arose before another, after it, with it, or apart."""
    support = load(result)
    with naming(result):
        table = support.order(*mutations or ())
    print_marked(table, exit_zero)


def genotypes(result: opt.Stored, exit_zero: opt.ExitZero = False) -> None:
    """Print the denoised matrix: the probability that each cell has each mutation."""
    support = load(result)
    with naming(result):
        table = support.denoised()
    if table.shape[1] == len(support.genotypes.mutations):
        table.insert(table.shape[1], "converged", True, allow_duplicates=True)
    print_marked(table.reset_index(allow_duplicates=True), exit_zero)


def compare(
    result: opt.Stored,
    trees: Annotated[list[Path], Argument(metavar="TREE...", help="Trees of the result's cells.")],
    exit_zero: opt.ExitZero = False,
) -> None:
    """Print each clade of each tree with its support, the trees that share it, and its best rival."""
    print_marked(load(result).compare(trees), exit_zero)
