# Full fine-tuning of Code Llama 34B, after the CRUXEval paper (Gu et al., 2024).
#
# The paper gives no hyperparameters, so those under `train` are ours. It also differs in these
# ways, which docs/planning.md spells out:
#   one format for each model             train.formats=[output] or train.formats=[input]
#   exact function matches removed        decontam.level=function
#   138,889 unfiltered samples, written   data.source=import data.file=YOUR_FILE
#   by a model
model:
  name: codellama/CodeLlama-34b-hf

data:
  functions: 140000

train:
  # One epoch over 140,000 functions x 5 inputs x 2 formats.
  max_steps: 1000
  batch_size: 1400
  learning_rate: 1e-5
  warmup_steps: 30
  precision: bf16
  zero_stage: 3
  gradient_checkpointing: true
  # A rank's share of a step fits in one micro-batch, so ZeRO-3's all-gathers are not repeated.
  micro_batch_tokens: 4096
  # A checkpoint takes 377 GiB, and its weights alone a third of that.
  keep_checkpoints: 1
  weights_only_checkpoints: true

cluster:
  nodes: 2
  gpus_per_node: 8
  gpu_memory_gib: 80
