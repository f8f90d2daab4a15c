# Code Llama 7B on a single GPU of 24 GB, with an adapter and a fifth of paper-34b's data.
#
# The paper fine-tunes only the 34B model, in full; paper-34b.yaml lists the other differences.
# For all of the data: data.functions=140000 train.batch_size=1400.
extends: paper-34b

model:
  name: codellama/CodeLlama-7b-hf

data:
  functions: 28000

train:
  batch_size: 280
  lora_rank: 16
  learning_rate: 2e-4
  zero_stage: 0
  # An adapter's checkpoints are small.
  keep_checkpoints: 2
  weights_only_checkpoints: false

eval:
  every: 200

cluster:
  nodes: 1
  gpus_per_node: 1
  gpu_memory_gib: 24
