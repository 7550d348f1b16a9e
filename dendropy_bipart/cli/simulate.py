"""The command `simulate`."""

import secrets
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..api.simulate.design import Branches, Kind
from ..api.simulate.draw import simulate as draw
from ..io.outputs import claiming, replacing
from ..io.tables import write_table
from ..io.trees.writing import format_trees
from . import options as opt
from .running import say


def _tumour(text: str) -> Any:
    return Option(help=text, rich_help_panel="Tumour")


def _noise(text: str) -> Any:
    return Option(help=text, rich_help_panel="Sequencing")


def simulate(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="NAME", help="Writes NAME.tsv, NAME.nwk, NAME.truth.tsv and so on."),
    ],
    cells: Annotated[int, Option(help="Number of cells.")] = 8,
    mutations: Annotated[int, Option(help="Number of mutations.")] = 50,
    kind: Annotated[Kind | None, Option(help="A set of the options below; any that you give wins.")] = None,
    branches: Annotated[Branches | None, _tumour("Branch lengths; even if not given.")] = None,
    clones: Annotated[int | None, _tumour("Put the cells in this many clones of identical cells.")] = None,
    deletions: Annotated[int | None, _tumour("Number of deletions.")] = None,
    deletion_size: Annotated[
        float | None, _tumour("Share of sites in a deletion; 0.05 if not given.")
    ] = None,
    fp: Annotated[float | None, _noise("False-positive rate; 0.001 if not given.")] = None,
    fn: Annotated[float | None, _noise("False-negative rate; 0.2 if not given.")] = None,
    missing: Annotated[float | None, _noise("Share of missing entries; 0.25 if not given.")] = None,
    cell_spread: Annotated[float | None, _noise("Standard deviation of --fn between cells.")] = None,
    mutation_spread: Annotated[float | None, _noise("Standard deviation of --fn between mutations.")] = None,
    doublets: Annotated[float | None, _noise("Share of rows that hold two cells.")] = None,
    strays: Annotated[float | None, _noise("Share of sites that follow no tree.")] = None,
    reads: Annotated[float | None, _noise("Mean depth; writes read counts too.")] = None,
    read_error: Annotated[float | None, _noise("Share of wrong reads; 0.005 if not given.")] = None,
    min_calls: Annotated[int | None, _noise("List only the sites with this many calls.")] = None,
    seed: Annotated[int | None, Option(help="Random seed; a new one if not given.")] = None,
    force: opt.Force = False,
    quiet: opt.Quiet = False,
) -> None:
    """Simulate noisy calls or reads, and write them with the true tree and the true genotypes."""
    options: dict[str, Any] = {
        "kind": kind,
        "branches": branches,
        "clones": clones,
        "deletions": deletions,
        "deletion_size": deletion_size,
        "cell_spread": cell_spread,
        "mutation_spread": mutation_spread,
        "doublets": doublets,
        "strays": strays,
        "reads": reads,
        "read_error": read_error,
        "min_calls": min_calls,
    }
    tables = {".tsv": "calls", ".truth.tsv": "truth"}
    if any(value is not None for value in options.values()):
        tables |= {".truth.cells.tsv": "cells", ".truth.mutations.tsv": "mutations"}
    if reads is not None:
        tables |= {".mutant.tsv": "mutant_reads", ".depths.tsv": "depths"}
    paths = [Path(str(output).removesuffix(".tsv") + ending) for ending in (".nwk", *tables)]
    seed = secrets.randbits(32) if seed is None else seed
    missing = 0.25 if missing is None and kind is None else missing
    with claiming(paths, force=force), replacing(paths) as (tree, *drafts):
        data = draw(cells, mutations, fp=fp, fn=fn, missing=missing, seed=seed, **options)
        tree.write_text(format_trees([data.tree], "newick"), encoding="utf-8")
        for name, draft in zip(tables.values(), drafts, strict=True):
            write_table(getattr(data, name).reset_index(), draft)
    if not quiet:
        design = data.design
        say(f"Simulated with --fp {design.fp} --fn {design.fn} --seed {seed}.")
        if design.stated != (design.fp, design.fn):
            say(
                "This kind is meant to be analysed with the wrong rates --fp {} --fn {}.".format(
                    *design.stated
                )
            )
        say(f"Wrote {', '.join(map(str, paths))}.")
