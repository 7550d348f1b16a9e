#!/bin/bash
# sbatch mpi/exact.slurm input.h5 result.nex
# Submit it again after a time-out: it goes on from the checkpoint, on any number of ranks.
#SBATCH --job-name=bipart-exact
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
# Two minutes before the limit the ranks get SIGTERM, save, and exit with 3.
#SBATCH --signal=TERM@120

# Load the site's MPI and activate the Python environment here.

# Open MPI finds its ranks through PMIx, and MPICH and its kin through PMI-2. SLURM_MPI_TYPE overrides this.
if python -m mpi4py --mpi-lib-version | grep -aq "^Open MPI"; then plugin=pmix; else plugin=pmi2; fi
srun --mpi="${SLURM_MPI_TYPE:-$plugin}" python -m dendropy_bipart.exact "$1" -o "$2" --resume
