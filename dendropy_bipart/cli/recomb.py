"""`dendropy-bipart recomb ...`. Each command imports what it needs, so that --help is quick."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..errors import InputError
from ..io.outputs import claiming, replacing
from ..runtime.control import Progress
from ..runtime.settings import DEFAULT_SECONDS
from .display import showing_progress
from .running import say

if TYPE_CHECKING:
    from ..recombination import BreakpointPosterior

app = typer.Typer(
    help="Trees along a genome: the Gibbs prior, spatial correlation and recombination breakpoints.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


class Method(StrEnum):
    auto = "auto"
    exact = "exact"
    independence = "independence"


Force = Annotated[bool, Option("--force", help="Replace earlier output.")]
Quiet = Annotated[
    bool, Option("--quiet", "-q", help="Show no progress and no summary. Warnings still appear.")
]
Plot = Annotated[Path | None, Option(help="Draw the result to this .png, .pdf or .svg file.")]
MaxTime = Annotated[float, Option(metavar="SECONDS", help="Time limit.")]
Normaliser = Annotated[
    Method,
    Option(help="The normaliser: auto is exact up to 18 taxa, and the independence approximation beyond."),
]


_SILENT_SECONDS = 2.0


@contextmanager
def _working(max_time: float, quiet: bool) -> Iterator[Progress]:
    """Keep the time limit, and show the progress of a job that is not over in a moment."""
    from ..recombination import time_limit

    shown_from = time.monotonic() + _SILENT_SECONDS
    with showing_progress(quiet, "Working") as show:

        def progress(stage: str, done: float) -> None:
            if time.monotonic() >= shown_from:
                show(stage, done)

        yield time_limit(max_time, progress)


@app.command()
def distribution(
    tree: Annotated[Path, Argument(help="A binary tree in Newick or NEXUS; its root is ignored.")],
    by_shape: Annotated[bool, Option("--by-shape", help="Count by shape as well (up to 18 taxa).")] = False,
    tree_index: Annotated[int | None, Option(help="Which tree of the file, from 1.")] = None,
    max_time: MaxTime = DEFAULT_SECONDS,
    quiet: Quiet = False,
) -> None:
    """Count all topologies by their Robinson-Foulds distance from a tree, exactly."""
    from ..io.tables import write_table
    from ..io.trees.newick import choose_tree
    from ..recombination import distance_distribution
    from ..recombination.io.segments import read_tree_files

    with _working(max_time, quiet) as progress:
        fixed = choose_tree(read_tree_files([tree], progress=progress).trees, tree, tree_index)
        table = distance_distribution(fixed, by_shape=by_shape, place=str(tree), progress=progress)
    write_table(table, sys.stdout)


@app.command()
def prior(
    taxa: Annotated[int | None, Option(help="The number of taxa, from 4.")] = None,
    segments: Annotated[int | None, Option(help="The number of segments.")] = None,
    beta: Annotated[
        float | None, Option(help="The penalty for each split that neighbours do not share.")
    ] = None,
    expected_breakpoints: Annotated[
        float | None, Option(help="In place of --beta: use the beta that expects this many breakpoints.")
    ] = None,
    trees: Annotated[
        Path | None,
        Option(help="One tree per segment: adds their log prior, and sets --taxa and --segments."),
    ] = None,
    breakpoint_distribution: Annotated[
        bool, Option("--breakpoint-distribution", help="Print the distribution of the number of breakpoints.")
    ] = False,
    method: Normaliser = Method.auto,
    max_time: MaxTime = DEFAULT_SECONDS,
    quiet: Quiet = False,
) -> None:
    """Evaluate the Gibbs prior: its normaliser, its breakpoints, or the prior of given trees."""
    import numpy as np
    import pandas as pd

    from ..io.tables import write_table
    from ..recombination import GibbsPrior
    from ..recombination.io.segments import read_tree_files
    from ..recombination.prior.topologies import Topologies

    if (beta is None) == (expected_breakpoints is None):
        raise InputError("Give either --beta or --expected-breakpoints.")
    with _working(max_time, quiet) as progress:
        path = None
        if trees is not None:
            if breakpoint_distribution:
                raise InputError(
                    "--trees and --breakpoint-distribution print different tables. Give one of them."
                )
            files = read_tree_files([trees], progress=progress)
            path = Topologies.from_trees(files.trees, files.places)
            taxa = len(path.taxa) if taxa is None else taxa
            segments = len(path.members) if segments is None else segments
        if taxa is None or segments is None:
            raise InputError("Give --taxa and --segments, or --trees.")
        model = GibbsPrior(taxa=taxa, segments=segments, method=method.value, progress=progress)
        if path is not None:
            model.summed_distance(path)  # Refuses a mismatch before any table is built.
        if beta is None:
            beta = model.beta_for_breakpoints(expected_breakpoints or 0.0)
        if breakpoint_distribution:
            logs = model.breakpoint_log_probabilities(beta)
            table = pd.DataFrame(
                {"breakpoints": range(segments), "probability": np.exp(logs), "log_probability": logs}
            )
        else:
            table = pd.DataFrame({"taxa": [taxa], "segments": segments, "beta": beta})
            table["log_z"] = model.log_z(beta) if model.method == "exact" else np.nan
            table["log_z_independence"] = GibbsPrior(
                taxa=taxa, segments=segments, method="independence"
            ).log_z(beta)
            table["log_z_normal"] = model.log_z_normal(beta)
            table["expected_breakpoints"] = model.expected_breakpoints(beta)
            if path is not None:
                table["log_prior"] = model.log_probability(path, beta)
    write_table(table.assign(method=model.method), sys.stdout)
    _say_if_approximate(model.method)


@app.command()
def correlation(
    trees: Annotated[list[Path], Argument(help="Trees with support, one per segment, in one file or many.")],
    positions: Annotated[
        str | None,
        Option(
            help="Where the trees lie: 'order' (as given), 'names' (the number in each file's name), or a "
            "table with the column position, and optionally file."
        ),
    ] = None,
    max_lag: Annotated[int, Option(help="Test distances up to this many segments.")] = 20,
    permutations: Annotated[int, Option(help="The number of shuffles.")] = 9999,
    seed: Annotated[int, Option(help="The seed of the shuffles.")] = 0,
    label_part: Annotated[int | None, Option(help="Which value of labels such as 85.2/97, from 1.")] = None,
    missing_support: Annotated[float | None, Option(help="The support of splits that have none.")] = None,
    unweighted: Annotated[bool, Option("--unweighted", help="Give every split the same support.")] = False,
    plot: Plot = None,
    segment_length: Annotated[
        int | None, Option(min=1, help="Sites per segment, for the plot's axis.")
    ] = None,
    max_time: MaxTime = DEFAULT_SECONDS,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Test whether nearby segments have more similar trees than distant ones."""
    from ..io.tables import write_table
    from ..recombination import correlation_test, read_supports
    from ..recombination.inference.correlation import check_tree_count
    from ..recombination.io.segments import read_tree_files, tree_positions

    if plot is not None:
        _check_plot(plot)
    inputs = [*trees, Path(positions)] if positions else trees
    with claiming([plot] if plot else [], inputs=inputs, force=force), _working(max_time, quiet) as progress:
        files = read_tree_files(trees, lambda count, taxa: check_tree_count(count), progress)
        supported = read_supports(
            files.trees,
            label_part=label_part,
            missing_support=missing_support,
            unweighted=unweighted,
            places=files.places,
        )
        table = correlation_test(
            supported,
            positions=tree_positions(files, positions),
            max_lag=max_lag,
            permutations=permutations,
            seed=seed,
            progress=progress,
        )
        if plot is not None:
            from ..recombination.plots import plot_correlation

            with replacing([plot]) as (draft,):
                plot_correlation(table, segment_length=segment_length).savefig(draft, format=plot.suffix[1:])
    write_table(table, sys.stdout)


@app.command()
def segments(
    sites: Annotated[int, Option(help="The length of the alignment.")],
    segment_length: Annotated[int, Option(help="Sites per segment.")],
    output: Annotated[Path, Option("--output", "-o", help="The NEXUS partition file to write.")],
    force: Force = False,
) -> None:
    """Write the partition file that has IQ-TREE treat each segment on its own."""
    from ..recombination.io.segments import partition_text

    with claiming([output], force=force), replacing([output]) as (draft,):
        draft.write_text(partition_text(sites, segment_length), encoding="utf-8")


@app.command()
def candidates(
    trees: Annotated[list[Path], Argument(help="The segments' trees, in one file or many.")],
    output: Annotated[Path, Option("--output", "-o", help="The Newick file to write.")],
    keep: Annotated[
        Path | None, Option(help="Earlier candidates to keep, without adding their neighbours.")
    ] = None,
    skip_incomplete: Annotated[
        bool, Option("--skip-incomplete", help="Leave out trees that lack taxa, as segments with gaps give.")
    ] = False,
    max_time: MaxTime = DEFAULT_SECONDS,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Pool trees and their NNI neighbours as the candidates to score in every segment."""
    from ..recombination import candidate_trees
    from ..recombination.io.results import write_candidates
    from ..recombination.io.segments import complete_trees, read_tree_files
    from ..recombination.limits import check_candidates
    from ..recombination.prior.topologies import Topologies

    inputs = [*trees, keep] if keep else trees
    with claiming([output], inputs=inputs, force=force), _working(max_time, quiet) as progress:
        files = read_tree_files(trees, lambda count, taxa: check_candidates(2 * taxa - 5, taxa), progress)
        used = complete_trees(files, skip=skip_incomplete)
        kept = None
        if keep is not None:
            earlier = read_tree_files([keep], progress=progress)
            kept = Topologies.from_trees(earlier.trees, earlier.places)
        pool = candidate_trees(Topologies.from_trees(used.trees, used.places), keep=kept, progress=progress)
        write_candidates(pool, output)
    if not quiet:
        say(f"{output}: {len(pool):,} candidates, from {len(used.trees):,} of {len(files.trees):,} trees.")


@app.command()
def breakpoints(
    candidates: Annotated[
        Path, Argument(help="The candidate trees, in the order in which they were scored.")
    ],
    likelihoods: Annotated[
        Path, Argument(help="IQ-TREE's .sitelh or .partlh file, or a table of segments by trees.")
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Write the best trees to this .nex file, and three tables beside it.",
        ),
    ] = None,
    segment_length: Annotated[int | None, Option(help="Sites per segment, for a .sitelh file.")] = None,
    beta: Annotated[float | None, Option(help="Fix beta instead of averaging over it.")] = None,
    beta_rate: Annotated[
        float | None,
        Option(help="The rate of beta's exponential prior, one over its mean.", show_default="0.1"),
    ] = None,
    method: Normaliser = Method.auto,
    plot: Plot = None,
    max_time: MaxTime = DEFAULT_SECONDS,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Give the posterior probability of a change of tree at each boundary between segments."""
    from ..io.tables import write_table
    from ..recombination import infer_breakpoints, read_likelihoods
    from ..recombination.io.results import boundary_table, check_room_for_trees, result_paths, write_results
    from ..recombination.io.segments import read_tree_files
    from ..recombination.limits import check_candidates
    from ..recombination.prior.topologies import Topologies

    if plot is not None:
        _check_plot(plot)
    paths = result_paths(output, plot)
    with (
        claiming(paths, inputs=[candidates, likelihoods], force=force),
        _working(max_time, quiet) as progress,
    ):
        files = read_tree_files([candidates], check_candidates, progress)
        pool = Topologies.from_trees(files.trees, files.places)
        scores = read_likelihoods(
            likelihoods,
            [tree.label for tree in files.trees],
            segment_length=segment_length,
            progress=progress,
        )
        if output is not None:
            check_room_for_trees(len(scores.values), len(pool.taxa))
        result = infer_breakpoints(
            pool, scores.values, beta=beta, beta_rate=beta_rate, method=method.value, progress=progress
        )
        missing = result.missing_neighbours(progress)
        write_results(result, scores.segments, output, plot)
    write_table(boundary_table(result, scores.segments), sys.stdout)
    if not quiet:
        _summarise(result)
    if repeats := len(pool.members) - len(result.candidates.members):
        say(f"Warning: {repeats:,} candidates repeat a topology. Each segment keeps the higher likelihood.")
    if missing:
        say(
            f"Warning: {missing:,} NNI neighbours of the best trees are not candidates, so support may be "
            "too high. Add them with `recomb candidates OUT.nex --keep CANDIDATES`, and score again."
        )
    _say_if_approximate(result.method)


def _summarise(result: "BreakpointPosterior") -> None:
    breaks, changes = result.breakpoint_probability, result.best_tree_changes().sum()
    say(
        f"{len(breaks) + 1:,} segments, {len(result.candidates.taxa)} taxa, "
        f"{len(result.candidates.members):,} candidate trees; log evidence {result.log_evidence:.4f}."
    )
    say(f"Expected breakpoints: {breaks.sum():.2f}. Changes of the best tree: {changes:,}.")
    if result.beta_posterior is not None:
        low, high = result.beta_quantile(0.025), result.beta_quantile(0.975)
        say(f"Beta: posterior mean {result.beta_mean:.3g}, 95% interval {low:.3g} to {high:.3g}.")


def _say_if_approximate(method: str) -> None:
    if method != "exact":
        say("These values are approximate: they use the independence approximation to the normaliser.")


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{path}: the ending names no picture format. End the name with .png, .pdf or .svg.")
