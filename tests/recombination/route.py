"""The documented route from an alignment to breakpoints, through the commands and real IQ-TREE."""

import io
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pandas as pd

from dendropy_bipart.cli.recomb import app

IQTREE = "iqtree2"


def recomb(*arguments: object) -> tuple[str, str]:
    """Run a command in this process, and return its output and its messages."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as messages:
        app([str(argument) for argument in arguments], standalone_mode=False)
    return output.getvalue(), messages.getvalue()


def table(text: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(text), sep="\t")


def iqtree(folder: Path, options: str) -> None:
    common = [IQTREE, "-s", "alignment.fasta", "-m", "HKY+G", "-keep-ident", "-seed", "1", "-redo"]
    subprocess.run([*common, *options.split()], cwd=folder, check=True, capture_output=True)


def find_breakpoints(folder: Path, fasta: str, segment_length: int) -> pd.DataFrame:
    """Return the table of boundaries, once every neighbour of every best tree has been scored."""
    (folder / "alignment.fasta").write_text(fasta)
    cut = ("--segment-length", segment_length)
    recomb("segments", "--sites", len(fasta.split()[1]), *cut, "-o", folder / "segments.nex")
    iqtree(folder, "-S segments.nex --fast --prefix local")
    candidates, more = folder / "candidates.nwk", folder / "more.nwk"
    recomb("candidates", folder / "local.treefile", "--skip-incomplete", "-o", candidates)
    while True:
        iqtree(folder, "-Q segments.nex -z candidates.nwk -n 0 -wsl -wpl --prefix scored")
        result = folder / "result.nex"
        output, messages = recomb(
            "breakpoints", candidates, folder / "scored.sitelh", *cut, "-o", result, "--force"
        )
        if "NNI neighbours" not in messages:
            return table(output)
        recomb("candidates", result, "--keep", candidates, "-o", more)
        more.replace(candidates)
