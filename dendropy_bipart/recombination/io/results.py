"""The tables and files of a breakpoint analysis."""

import re
from pathlib import Path

import dendropy
import pandas as pd

from ...io.outputs import replacing
from ...io.tables import write_table
from ...io.trees.writing import format_trees, tree_style
from ..inference.breakpoints import BreakpointPosterior
from ..limits import LEAF_BYTES, check_memory

_TABLES = ("breakpoints", "segments", "beta")


def write_candidates(trees: dendropy.TreeList, output: Path) -> None:
    """Write Newick, quoting only names that need it: IQ-TREE takes quotes as part of a name."""

    def bare(quoted: re.Match[str]) -> str:
        return quoted[1] if re.fullmatch(r"""[^\s()\[\]{},;:='"\\]+""", quoted[1]) else quoted[0]

    text = re.sub(r"'((?:[^']|'')*)'", bare, format_trees(list(trees), "newick"))
    with replacing([output]) as (draft,):
        draft.write_text(text, encoding="utf-8")


def boundary_table(result: BreakpointPosterior, segments: pd.DataFrame) -> pd.DataFrame:
    """Return `after_segment`, `after_site` where known, `probability`, `best_tree_changes` and `method`."""
    before = segments.iloc[:-1].drop(columns="start", errors="ignore")
    table = before.rename(columns={"segment": "after_segment", "end": "after_site"})
    return table.assign(
        probability=result.breakpoint_probability,
        best_tree_changes=result.best_tree_changes(),
        method=result.method,
    )


def result_paths(output: Path | None, plot: Path | None) -> list[Path]:
    """Return the files that `write_results` writes."""
    paths = []
    if output is not None:
        tree_style(output)
        paths = [output, *(output.with_suffix(f".{name}.tsv") for name in _TABLES)]
    return paths if plot is None else [*paths, plot]


def check_room_for_trees(segments: int, taxa: int) -> None:
    """`write_results` holds each segment's tree twice, once with annotations."""
    what = f"Writing {segments:,} trees on {taxa:,} taxa"
    check_memory(3 * segments * taxa * LEAF_BYTES, what, "Leave out -o, or use longer segments.")


def write_results(
    result: BreakpointPosterior, segments: pd.DataFrame, output: Path | None, plot: Path | None
) -> None:
    """Write the best trees with the tables beside them, and the plot: all or none."""
    with replacing(result_paths(output, plot)) as drafts:
        if output is not None:
            trees = list(result.best_trees())
            for tree in trees:
                for edge in tree.preorder_edge_iter():  # Some readers refuse trees without lengths.
                    edge.length = None if edge.tail_node is None else 1
            drafts[0].write_text(format_trees(trees, tree_style(output), shown="posterior"), encoding="utf-8")
            write_table(boundary_table(result, segments), drafts[1])
            write_table(_segment_table(result, segments), drafts[2])
            fixed = pd.DataFrame({"beta": [result.beta_mean], "density": None, "cumulative": 1.0})
            write_table(fixed if result.beta_posterior is None else result.beta_posterior, drafts[3])
        if plot is not None:
            from ..plots import plot_breakpoints

            located = "start" in segments and "end" in segments
            edges = [segments["start"].iloc[0] - 1, *segments["end"]] if located else None
            plot_breakpoints(result, sites=edges).savefig(drafts[-1], format=plot.suffix[1:])


def _segment_table(result: BreakpointPosterior, segments: pd.DataFrame) -> pd.DataFrame:
    newick = format_trees(list(result.best_topologies().to_trees()), "newick").splitlines()
    return segments.assign(probability=result.tree_probability.max(axis=1), best_tree=newick)
