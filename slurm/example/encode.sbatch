#!/bin/bash -l
#SBATCH --job-name=encode.34b.0123abcd
#SBATCH --output=/shared/my-project/runs/34b/slurm/logs/encode-%j.log
#SBATCH --open-mode=append
#SBATCH --partition=cpu
#SBATCH --account=my-project
#SBATCH --time=4:00:00
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem=65536M
#SBATCH --requeue
#SBATCH --mail-type=FAIL
# Written by `cruxtune submit`. By hand: sbatch --dependency=afterok:DECONTAM_ID encode.sbatch
set -eo pipefail
echo "Job started on $HOSTNAME at $(date), after ${SLURM_RESTART_COUNT:-0} requeues."

run=/shared/my-project/runs/34b

cd /shared/my-project
module load cuda/13.0
export NCCL_DEBUG=WARN
export HF_HUB_CACHE=/shared/my-project/models
export OMP_NUM_THREADS=32

srun --export=ALL --label --kill-on-bad-exit=1 --wait=0 --cpus-per-task=32 \
    /shared/my-project/cruxtune/.venv/bin/python -P -m cruxtune.slurm.job encode "$run"
echo "Job finished."
