#!/bin/bash
# Runs a config over an archive as a Slurm job array. Each task takes one share of the files.
#
#   sbatch archive.sbatch pipeline.yaml                  on CPUs
#   sbatch --gpus-per-task=1 archive.sbatch pipeline.yaml
#
# Submit it again after a time limit or a failure: finished outputs are kept.
#SBATCH --job-name=framepipe
#SBATCH --array=0-7
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=02:00:00
#SBATCH --output=framepipe-%A-%a.log

exec framepipe run "$@" --shard auto --resume --threads "$SLURM_CPUS_PER_TASK" --memory 8G \
  --report "framepipe-$SLURM_ARRAY_JOB_ID.json"
