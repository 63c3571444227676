#!/usr/bin/env bash
#SBATCH --nodes=2 --ntasks-per-node=2 --time=01:00:00
#SBATCH --signal=USR1@180 --requeue --open-mode=append
set -euo pipefail

# A requeued job keeps its number, and so finds its checkpoint.
mkdir -p "run-$SLURM_JOB_ID"
cd "run-$SLURM_JOB_ID"
srun --mpi=pmi2 --kill-on-bad-exit ../build/tutorial "$@"
[[ -e circle.safetensors ]] || scontrol requeue "$SLURM_JOB_ID"
