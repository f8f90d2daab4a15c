#!/bin/bash -l
#SBATCH --job-name=train.34b.0123abcd
#SBATCH --output=/shared/my-project/runs/34b/slurm/logs/train-%j.log
#SBATCH --open-mode=append
#SBATCH --partition=gpu
#SBATCH --account=my-project
#SBATCH --time=24:00:00
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:h100:8
#SBATCH --mem=983040M
#SBATCH --signal=B:USR1@1740
#SBATCH --requeue
#SBATCH --mail-type=FAIL
# Written by `cruxtune submit`. By hand: sbatch --dependency=afterok:ENCODE_ID train.sbatch
set -eo pipefail
echo "Job started on $HOSTNAME at $(date), after ${SLURM_RESTART_COUNT:-0} requeues."

run=/shared/my-project/runs/34b

requeue() {
    if ((${SLURM_RESTART_COUNT:-0} >= 20)); then
        echo "error: It has used up cluster.max_requeues (20)."
        exit 1
    fi
    scontrol requeue "$SLURM_JOB_ID"
    exit 75
}

# SLURM sends USR1 before the time limit. The ranks see the flag, save and stop.
flag="$run/train/stop-requested"
mkdir -p "$run/train"
raise_flag() { touch "$flag"; }
lower_flag() { rm -f "$flag"; }
lower_flag
trap raise_flag USR1
trap lower_flag EXIT

cd /shared/my-project
module load cuda/13.0
export NCCL_DEBUG=WARN
export HF_HUB_CACHE=/shared/my-project/models
scratch=${TMPDIR:-/tmp}/cruxtune-$UID
export TRITON_CACHE_DIR=$scratch/triton TORCH_EXTENSIONS_DIR=$scratch/extensions
export OMP_NUM_THREADS=8
export CRUXTUNE_COLLECTIVE_TIMEOUT=5400

srun --export=ALL --label --kill-on-bad-exit=1 --wait=0 --cpus-per-task=8 \
    /shared/my-project/cruxtune/.venv/bin/python -P -m cruxtune.slurm.job train "$run" &
until wait; do :; done # A trap cuts `wait` short.
if [[ ! -e $run/train/done.json ]]; then
    # A failure can raise the flag too, but only ranks that have saved write in it.
    if [[ -s $flag ]]; then requeue; fi
    exit 1
fi
echo "Job finished."
