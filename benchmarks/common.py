"""What the benchmarks share."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import dendropy_bipart as bp

REFERENCE = Path(__file__).parent.parent / "tests" / "reference"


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
