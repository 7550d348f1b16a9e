"""`mpirun -n N python -m dendropy_bipart.sample input.h5`"""

from .cli.mpi import sample
from .cli.running import run_on_ranks

if __name__ == "__main__":
    run_on_ranks(sample, "python -m dendropy_bipart.sample")
