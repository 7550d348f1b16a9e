"""Check on your cluster that more ranks give the same values, and see how much faster.

python mpi/scaling_check.py 1 8 64 --launcher "srun --mpi=pmi2" --cells 11

Run it in a folder that all nodes share. It sums over every tree of a simulated matrix.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import write_input


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ranks", type=int, nargs="+")
    parser.add_argument("--launcher", default="mpirun", help="it is given -n RANKS")
    parser.add_argument(
        "--cells", type=int, default=10, help="10 is about 20 s of work, and 11 about 7 minutes"
    )
    options = parser.parse_args()
    data, results = bp.simulate(options.cells, 50, fp=0.001, fn=0.2, missing=0.25, seed=1), []
    with tempfile.TemporaryDirectory(dir=".") as folder:
        packed = Path(folder, "input.h5")
        write_input(packed, data.genotypes, data.tree)
        job = [
            sys.executable,
            "-m",
            "dendropy_bipart.exact",
            str(packed),
            "--force",
            "--quiet",
            "--threads",
            "1",
        ]
        bp.annotate(
            None, data.genotypes.select(data.genotypes.cells[:3]), model="published"
        )  # Compiles, so that no run is timed doing so.
        print("ranks\tseconds\tefficiency\tdifference")
        for ranks in options.ranks:
            subprocess.run(
                [*shlex.split(options.launcher), "-n", str(ranks), *job, "--tolerance", "0"], check=True
            )
            result = bp.load(packed.with_suffix(".support.h5"))
            results.append((ranks * result.provenance["seconds"], result.values.probability.value))
            difference = np.abs(results[-1][1] - results[0][1]).max()
            print(
                f"{ranks}\t{result.provenance['seconds']:.1f}\t{results[0][0] / results[-1][0]:.0%}\t{difference:.1e}"
            )
            if difference > 1e-10 or result.provenance["ranks"] != ranks:
                print("The values or the number of ranks are not what they should be.", file=sys.stderr)
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
