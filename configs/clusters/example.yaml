# A site's facts, for `cruxtune submit --cluster FILE` or CRUXTUNE_CLUSTER. Copy it, and delete
# what your site does not need. The keys are those of a config's `cluster` section.
account: my-project
partition: gpu
time_limit: "24:00:00"

# One node, as `sinfo --format='%P %G %c %m %l'` describes it.
gpu_type: h100
gpus_per_node: 8
gpu_memory_gib: 80
cores_per_rank: 8
host_memory_gib: 960

cpu_jobs:
  partition: cpu
  time_limit: "4:00:00"
  cores: 32
  memory_gib: 64

modules: [cuda/13.0]
setup:
  - export NCCL_DEBUG=WARN
model_cache: /shared/my-project/models
sbatch: [--mail-type=FAIL]
