#!/bin/bash
# sbatch mpi/gpu.slurm input.h5 result.nex
# One rank for each GPU. Its cores draw trees, and its GPU scores them.
#SBATCH --job-name=bipart-gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@120

# Load the site's MPI and CUDA, and activate the Python environment here.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" python -m dendropy_bipart.sample "$1" -o "$2" \
    --method bclt --samples 100000 --device gpu --max-time 3300 --resume
