"""What the benchmarks share."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import dendropy
import pandas as pd

import dendropy_bipart as bp

REFERENCE = Path(__file__).parent.parent / "tests" / "reference"
RATES = {
    "melanoma": (1e-4, 0.075),
    "kidney": (2.67e-5, 0.1643),
    "breast": (1.24e-6, 0.0972),
    "blood18": (6.04e-5, 0.43),
    "blood78": (6.04e-5, 0.43),
    "colon": (0.0152, 0.0789),
    "glioma": (0.01, 0.3),
}


def reference_case(name: str) -> dict:
    cases = json.loads((REFERENCE / "values.json").read_text())
    return next(case for case in cases if case["matrix"] == f"{name}.tsv")


def reference_genotypes(name: str) -> bp.Genotypes:
    case = reference_case(name)
    return bp.read_genotypes(REFERENCE / case["matrix"], fp=case["fp"], fn=case["fn"])


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The least of several wall times, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def run_parts(parser: argparse.ArgumentParser, *parts: Callable[[argparse.Namespace], None]) -> None:
    """Run the parts named on the command line, or all of them."""
    named = {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(named)}; all if none")
    options = parser.parse_args()
    for name in options.parts or named:
        print(f"\n## {name}", flush=True)
        named[name](options)


def data_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=lambda text: Path(text).resolve(), help="the folder of published data sets"
    )
    parser.add_argument("--authors", type=Path, help="a checkout of john-db/Partition-Function")
    return parser


def real_data(options: argparse.Namespace, name: str) -> tuple[bp.Genotypes, dendropy.Tree]:
    stems = ("melanoma/matrix", "melanoma/tree") if name == "melanoma" else (f"ready/{name}",) * 2
    fp, fn = RATES[name]
    matrix, tree = options.data / f"{stems[0]}.tsv", options.data / f"{stems[1]}.nwk"
    return bp.read_genotypes(matrix, fp=fp, fn=fn), bp.read_tree(tree)


def published_differences(options: argparse.Namespace, support: bp.Support) -> pd.Series:
    """From the values of the authors' MCMC on the melanoma data."""
    published = pd.read_csv(options.data / "melanoma" / "published.tsv", sep="\t")
    found = support.query(zip(published["clade"].str.split(","), published["mutation"], strict=True))
    return (found["probability"] - published["mcmc"]).abs()


def authors_sampler_seconds(options: argparse.Namespace, trees: int) -> float:
    words = [
        "-i",
        options.data / "melanoma" / "matrix.tsv",
        "-c",
        "C14,C3",
        "-m",
        "1-6248992-T-C",
        "-n",
        str(trees),
    ]
    # It calls np.product, which NumPy 2 knows only as np.prod.
    start = "import numpy, runpy; numpy.product = numpy.prod; runpy.run_path('main.py', run_name='__main__')"
    words = [sys.executable, "-c", start, *words, "-fp", "0.0001", "-fn", "0.075"]
    folder = options.authors / "partition_function"
    return best_time(lambda: subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL), 1)
