"""Time to read a table against its size, and to refuse one past the limit."""

import tempfile
from pathlib import Path

import dendropy_bipart as bp

from .common import best_time


def _refused(path: Path) -> None:
    try:
        bp.read_genotypes(path, fp=0.001, fn=0.2)
    except bp.InputError:
        return
    raise AssertionError("the table was not refused")


if __name__ == "__main__":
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
