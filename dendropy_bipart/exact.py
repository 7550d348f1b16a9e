"""`mpirun -n N python -m dendropy_bipart.exact input.h5`"""

from .cli.mpi import exact
from .cli.running import run_on_ranks

if __name__ == "__main__":
    run_on_ranks(exact, "python -m dendropy_bipart.exact")
