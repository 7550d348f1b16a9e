#!/bin/bash
# sbatch mpi/gpu.slurm input.h5 result.nex
# One rank for each GPU. Its two cores prepare one batch while the GPU works on another.
#SBATCH --job-name=bipart-gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=4G
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@120

# Load the site's MPI and activate the Python environment here.

# Open MPI finds its ranks through PMIx, and MPICH and its kin through PMI-2. SLURM_MPI_TYPE overrides this.
if python -m mpi4py --mpi-lib-version | grep -aq "^Open MPI"; then plugin=pmix; else plugin=pmi2; fi
srun --mpi="${SLURM_MPI_TYPE:-$plugin}" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    python -m dendropy_bipart.sample "$1" -o "$2" --method bclt --samples 100000 --device gpu --max-time 3300 --resume
