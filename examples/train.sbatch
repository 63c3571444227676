#!/usr/bin/env bash
# Trains in as many jobs as it takes: sbatch examples/train.sbatch [FLAGS OF hearth-train]
#
# Submit it from a folder that all nodes see, with hearth-train in PATH. docs/clusters.md explains
# the options, and those for GPUs.
#SBATCH --job-name=hearth-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A requeued job keeps its number, and so finds its checkpoint.
run=run-$SLURM_JOB_ID
export HEARTH_WAIT_TIMEOUT=${HEARTH_WAIT_TIMEOUT:-1800}

# Open MPI needs --mpi=pmix.
srun --mpi=pmi2 --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  hearth-train --checkpoint "$run.checkpoint.h5" --checkpoint-every 1000 --resume \
  --metrics "$run.jsonl" --save "$run.weights.h5" "$@"

# Without the weights, a signal has stopped it short of the end.
[[ -e $run.weights.h5 ]] || scontrol requeue "$SLURM_JOB_ID"
