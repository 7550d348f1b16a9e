"""Arguments and options that several commands share, in the groups that `with_options` takes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..runtime.settings import Device, Method, Model, Weighting
from ..trees.leaves import Leaves
from .matrix_inputs import MATRIX_OPTIONS, input_option


def _computation(kind: Any, text: str, **details: Any) -> Any:
    return Annotated[kind, Option(help=text, rich_help_panel="Computation", **details)]


MATRIX = MATRIX_OPTIONS | {
    "cells": input_option(
        str | None,
        "Use these cells only, and prune the tree to them; 'tree' keeps those on the tree.",
        metavar="A,B,C",
    ),
    "groups": input_option(
        Path | None,
        "Table of cell and cluster; each cluster is pooled into one leaf. With COMPASS's tree, its cell assignments.",
    ),
}
TREES = {
    "tree": Annotated[
        Path, Argument(metavar="TREES", help="Any tree that annotate takes, or a file of many.")
    ],
    "outgroup": input_option(
        str | None,
        "Root the tree on the branch to these leaves; else an unrooted one is rooted where it fits best.",
        metavar="A[,B]",
    ),
    "leaves": input_option(
        Leaves | None, "How to match numbered leaves, or mutations, to the matrix, where that is in doubt."
    ),
}
TREE = TREES | {
    "tree": Annotated[
        Path | None, Argument(help="Tree of the cells. Without one, a consensus tree is built.")
    ],
    "tree_index": input_option(int | None, "Which tree of a file with several, counted from 1."),
}

SCORING = {
    "device": _computation(Device, "Where trees are scored; auto takes a GPU where that is faster."),
    "threads": _computation(int | None, "Threads for each process; its share of the cores if not given."),
}
TIME = {
    "max_time": _computation(float | None, "Time limit; 600, or 1800 for a large matrix.", metavar="SECONDS")
}
SAVING = {"checkpoint_every": _computation(float, "Time between checkpoints.", metavar="SECONDS")}
EXACT = {
    "tolerance": _computation(
        float | None,
        "Largest absolute error of an exact value; 1e-9 if not given, and 0 sums over every tree.",
    )
}
MODEL = {
    "model": _computation(
        Model | None, "learned if not given, unless another option or the checkpoint is of the published one."
    ),
    "assume": _computation(
        list[str] | None,
        "Switch off parts of the learned model: known-rates, no-doublets, no-loss.",
        metavar="A[,B]",
    ),
}
SAMPLING = {
    "precision": _computation(float, "Largest standard error of a sampled probability or support."),
    "seed": _computation(int | None, "Random seed; a new one if not given."),
    "runs": _computation(int | None, "Independent runs of the chain; 8, or one a rank, if not given."),
    "samples": _computation(
        int | None, "Trees that bclt draws; 1,000, or 100,000 for importance weights, if not given."
    ),
    "weights": _computation(Weighting, "How bclt weighs its trees."),
}
ANY_METHOD = MODEL | {
    "method": _computation(Method, "auto is mcmc, or for the published model exact where that is quick.")
}
ANY_METHOD |= EXACT | SAMPLING | TIME | SCORING

Force = Annotated[bool, Option("--force", help="Replace earlier output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")]
ExitZero = Annotated[
    bool, Option("--exit-zero", help="Exit with 0, not 3, where values have not converged. They stay marked.")
]
Stored = Annotated[Path, Argument(help="The .h5 file of a result.")]
Collapse = Annotated[
    float | None, Option(metavar="SUPPORT", help="Contract weaker clades and clones in trees and figures.")
]
LabelFile = Annotated[Path | None, Option(help="Table of cells and their tissue, time point or sample.")]
OUTPUT = {
    "output": Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Annotated tree (.nex, .nhx or .nwk); the tables and an .h5 file go beside it. "
            "If not given, the input's name with the ending .support.nex.",
        ),
    ],
    "collapse": Collapse,
    "labels": LabelFile,
    "report": Annotated[bool, Option("--report", help="Write an HTML report too.")],
    "resume": Annotated[
        bool, Option("--resume", help="Go on from the checkpoint beside the output, if any.")
    ],
    "exit_zero": ExitZero,
    "force": Force,
    "quiet": Quiet,
}
