#!/bin/bash
# sbatch mpi/sample.slurm input.h5 result.nex
# Each rank makes one run of the Markov chain. Submit it again to go on after a time-out.
# It computes the learned model; add --model published for the paper's.
#SBATCH --job-name=bipart-sample
#SBATCH --ntasks=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120

# Load the site's MPI and activate the Python environment here.

# Open MPI finds its ranks through PMIx, and MPICH and its kin through PMI-2. SLURM_MPI_TYPE overrides this.
if python -m mpi4py --mpi-lib-version | grep -aq "^Open MPI"; then plugin=pmix; else plugin=pmi2; fi
srun --mpi="${SLURM_MPI_TYPE:-$plugin}" python -m dendropy_bipart.sample "$1" -o "$2" --max-time 14000 --resume
