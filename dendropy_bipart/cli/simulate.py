"""The command `simulate`."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Option

from ..api.simulate import simulate as draw
from ..io.outputs import claiming, replacing
from ..io.tables import write_table
from ..io.trees.writing import format_trees
from . import options as opt
from .running import say


def simulate(
    output: Annotated[
        Path, Option("--output", "-o", metavar="NAME", help="Writes NAME.tsv, NAME.nwk and NAME.truth.tsv.")
    ],
    cells: Annotated[int, Option(help="Number of cells.")] = 8,
    mutations: Annotated[int, Option(help="Number of mutations.")] = 50,
    fp: Annotated[float, Option(help="False-positive rate.")] = 0.001,
    fn: Annotated[float, Option(help="False-negative rate.")] = 0.2,
    missing: Annotated[float, Option(help="Share of missing entries.")] = 0.25,
    seed: Annotated[int | None, Option(help="Random seed; a new one if not given.")] = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Simulate noisy calls, and write them with the true tree and the true genotypes."""
    paths = [Path(str(output).removesuffix(".tsv") + ending) for ending in (".tsv", ".nwk", ".truth.tsv")]
    seed = secrets.randbits(32) if seed is None else seed
    with claiming(paths, force=force), replacing(paths) as (calls, tree, truth):
        data = draw(cells, mutations, fp=fp, fn=fn, missing=missing, seed=seed)
        write_table(data.calls.reset_index(), calls)
        tree.write_text(format_trees([data.tree], "newick"), encoding="utf-8")
        write_table(data.truth.reset_index(), truth)
    if not quiet:
        say(f"Simulated with --fp {fp} --fn {fn} --seed {seed}.\nWrote {', '.join(map(str, paths))}.")
