"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..io.matrix import Format
from ..settings import Device, Method, Weighting

_INPUT, _ENGINE = "Input", "Computation"

Matrix = Annotated[Path, Argument(help="Table of cells by mutations, or an .h5 file of ours.")]
Tree = Annotated[
    Path | None,
    Argument(help="Newick or NEXUS tree of the cells. Without one, the majority-support tree is built."),
]
Fp = Annotated[float | None, Option(help="False-positive rate of the calls.", rich_help_panel=_INPUT)]
Fn = Annotated[float | None, Option(help="False-negative rate of the calls.", rich_help_panel=_INPUT)]
MatrixFormat = Annotated[
    Format | None,
    Option(help="What the matrix holds; a table of calls if not given.", rich_help_panel=_INPUT),
]
Cells = Annotated[
    str | None,
    Option(metavar="A,B,C", help="Use these cells only, and prune the tree to them.", rich_help_panel=_INPUT),
]
Groups = Annotated[
    Path | None,
    Option(help="Table of cell and cluster; each cluster is pooled into one leaf.", rich_help_panel=_INPUT),
]
Outgroup = Annotated[
    str | None,
    Option(metavar="A[,B]", help="Root the tree on the branch to these leaves.", rich_help_panel=_INPUT),
]
TreeIndex = Annotated[
    int | None, Option(help="Which tree of a file with several, counted from 1.", rich_help_panel=_INPUT)
]

Engine = Annotated[Method, Option(help="How to compute.", rich_help_panel=_ENGINE)]
Tolerance = Annotated[
    float,
    Option(help="Largest absolute error of an exact value; 0 sums over every tree.", rich_help_panel=_ENGINE),
]
Precision = Annotated[
    float, Option(help="Largest standard error of a sampled probability or support.", rich_help_panel=_ENGINE)
]
Seed = Annotated[int | None, Option(help="Random seed; a new one if not given.", rich_help_panel=_ENGINE)]
Runs = Annotated[
    int | None,
    Option(help="Independent runs of the chain; 8, or one a rank, if not given.", rich_help_panel=_ENGINE),
]
Samples = Annotated[
    int | None,
    Option(
        help="Trees that bclt draws; 1,000, or 100,000 for importance weights, if not given.",
        rich_help_panel=_ENGINE,
    ),
]
Weights = Annotated[Weighting, Option(help="How bclt weighs its trees.", rich_help_panel=_ENGINE)]
Where = Annotated[Device, Option(help="Where trees are scored; auto is the CPU.", rich_help_panel=_ENGINE)]
MaxTime = Annotated[
    float | None, Option(metavar="SECONDS", help="Time limit; 600 if not given.", rich_help_panel=_ENGINE)
]
CheckpointEvery = Annotated[
    float, Option(metavar="SECONDS", help="Time between checkpoints.", rich_help_panel=_ENGINE)
]
Threads = Annotated[
    int | None,
    Option(help="Threads per process; its share of the cores if not given.", rich_help_panel=_ENGINE),
]

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="Annotated tree (.nex, .nhx or .nwk); two tables and an .h5 file go beside it. "
        "If not given, the input's name with the ending .support.nex.",
    ),
]
Force = Annotated[bool, Option("--force", help="Replace earlier output.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the checkpoint beside the output, if any.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")]
