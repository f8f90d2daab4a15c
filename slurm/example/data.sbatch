#!/bin/bash -l
#SBATCH --job-name=data.34b.0123abcd
#SBATCH --output=/shared/my-project/runs/34b/slurm/logs/data-%A_%a.log
#SBATCH --open-mode=append
#SBATCH --array=0-3
#SBATCH --partition=cpu
#SBATCH --account=my-project
#SBATCH --time=4:00:00
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem=65536M
#SBATCH --requeue
#SBATCH --mail-type=FAIL
# Written by `cruxtune submit`.
set -eo pipefail
echo "Job started on $HOSTNAME at $(date), after ${SLURM_RESTART_COUNT:-0} requeues."

run=/shared/my-project/runs/34b

cd /shared/my-project
module load cuda/13.0
export NCCL_DEBUG=WARN
export HF_HUB_CACHE=/shared/my-project/models
export OMP_NUM_THREADS=32

srun --export=ALL --label --kill-on-bad-exit=1 --wait=0 --cpus-per-task=32 \
    /shared/my-project/cruxtune/.venv/bin/python -P -m cruxtune.slurm.job data "$run" "$((SLURM_ARRAY_TASK_ID % 4))" 4
echo "Job finished."
