# Code Llama 34B on one node: paper-34b's data and steps, with an adapter.
#
# The paper trains all the weights: train.lora_rank=0 train.learning_rate=1e-5 cluster.nodes=2.
# paper-34b.yaml lists the other differences.
extends: paper-34b

train:
  lora_rank: 16
  learning_rate: 1e-4
  micro_batch_tokens: 8192
  # An adapter's checkpoints are small.
  keep_checkpoints: 2
  weights_only_checkpoints: false

cluster:
  nodes: 1
