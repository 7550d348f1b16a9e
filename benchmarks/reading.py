"""Time to read, measure, write and plot, against the size of the data."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.io.trees.newick import parse_trees
from dendropy_bipart.io.trees.writing import format_trees
from dendropy_bipart.report.figures.drawing import save
from dendropy_bipart.report.page import report_html
from dendropy_bipart.trees.nodes import build_tree

from .common import best_time, run_parts


def _refused(path: Path) -> None:
    try:
        bp.read_genotypes(path, fp=0.001, fn=0.2)
    except bp.InputError:
        return
    raise AssertionError("the table was not refused")


def tables(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path, first = Path(scratch, "calls.tsv"), None
        for n_cells, n_mutations in ((24, 1689), (240, 1689), (24, 16_890), (100_000, 100)):
            bp.simulate(n_cells, n_mutations, fp=0.001, fn=0.2, missing=0.1, seed=1).calls.to_csv(
                path, sep="\t"
            )
            seconds = best_time(lambda: bp.read_genotypes(path, fp=0.001, fn=0.2))
            first = first or seconds
            print(f"{n_cells:,} by {n_mutations:,}: {seconds:.3f} s, {seconds / first:.1f} times the first")
        path.write_text(("cell" + "\t0" * 1500 + "\n") * 100_000)
        print(f"100,000 by 1,500 is refused in {best_time(lambda: _refused(path), 1):.1f} s")


def _unsampled(n_cells: int) -> bp.Support:
    """A panel's result in which the runs' first states pass for kept ones, as sampling is not what is timed."""
    genotypes = bp.simulate(n_cells, 50, kind="clones", clones=8, doublets=0.06, seed=1).genotypes
    early = bp.annotate(None, genotypes, max_time=0.01, seed=1, threads=1)
    weights, parameters = np.zeros_like(early.posterior.log_weights), np.ones_like(early.posterior.parameters)
    return replace(early, posterior=replace(early.posterior, log_weights=weights, parameters=parameters))


def _stages(result: bp.Support, tree: Path, view: str) -> dict[str, float]:
    """CPU seconds."""
    seconds = {}

    def timed(name: str, job: Callable):
        started = time.process_time()
        value = job()
        seconds[name] = time.process_time() - started
        return value

    given = timed("read the tree", lambda: bp.read_tree(tree))
    moved = timed("measure", partial(result.for_tree, given))
    moved = replace(moved, provenance=moved.provenance | {"tree_given": view == "clades"})
    del given
    timed("write", lambda: moved.write(tree, force=True))
    timed("load", lambda: bp.load(tree.with_suffix(".h5")))
    timed("figure", lambda: save(moved.plot(view=view), tree.with_suffix(".png"), "png"))
    timed("report", lambda: report_html(moved))
    return seconds


def _growth(sizes: tuple[int, int], text_of: Callable[[bp.Support], str], view: str) -> None:
    seconds = []
    for n_cells in (sizes[0], *sizes):  # The first pays for imports.
        with tempfile.TemporaryDirectory() as scratch:
            result, tree = _unsampled(n_cells), Path(scratch, "tree.nex")
            tree.write_text(text_of(result))
            seconds.append(_stages(result, tree, view))
            megabytes = tree.with_suffix(".clades.tsv").stat().st_size / 1e6
    for stage, large in seconds[2].items():
        print(
            f"{stage}: {large:.2f} s for {sizes[1]:,}, {large / seconds[1][stage]:.1f} times that for {sizes[0]:,}"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"The table of clades has {megabytes:.1f} MB, and the process has peaked at {peak:.2f} GB")


def ladder(options: argparse.Namespace) -> None:
    def text_of(result: bp.Support) -> str:
        first, *others = result.genotypes.cells
        newick = "(" * len(others) + first + "".join(f",{cell})" for cell in others)
        return format_trees(parse_trees(newick, "the ladder"), "nexus")

    _growth((500, 5000), text_of, "clades")


def panel(options: argparse.Namespace) -> None:
    def text_of(result: bp.Support) -> str:
        return format_trees([build_tree(result.posterior.consensus(), result.genotypes.cells)], "nexus")

    _growth((10_000, 100_000), text_of, "clones")


if __name__ == "__main__":
    run_parts(argparse.ArgumentParser(description=__doc__), tables, ladder, panel)
