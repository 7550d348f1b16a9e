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
srun python -m dendropy_bipart.exact "$1" -o "$2" --resume
