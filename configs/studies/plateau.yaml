# Why does it plateau? Every arm takes the same steps, so less data means more epochs.
# Desk size: input prediction on a small model. `plateau-full` is the same at the paper's size.
model:
  name: HuggingFaceTB/SmolLM2-135M

data:
  functions: 600
  inputs: 4
split:
  heldout_functions: 100

train:
  # One epoch over 384 functions x 4 inputs.
  max_steps: 48
  batch_size: 32
  formats: [input]
  lora_rank: 16
  learning_rate: 1e-3
  warmup_steps: 3
  # A decaying learning rate would flatten any accuracy curve.
  schedule: constant
  micro_batch_tokens: 512
  checkpoint_every: 12
  log_every: 4

eval:
  every: 12
  tasks: [input]
  train_items: 48
  heldout_items: 100
  test_items: 150
  temperature: 0
  max_new_tokens: 48

grid:
  arm:
    medium-384: {data.difficulty: medium, split.train_functions: 384}
    medium-96: {data.difficulty: medium, split.train_functions: 96}
    medium-24: {data.difficulty: medium, split.train_functions: 24}
    easy-384: {data.difficulty: easy, split.train_functions: 384}
    hard-384: {data.difficulty: hard, split.train_functions: 384}
  # Imported functions have no difficulty, and there may be fewer than 384 of them.
  arm_if_imported:
    whole: {split.train_functions: 384, split.train_share: 1}
    quarter: {split.train_functions: 384, split.train_share: 0.25}
    sixteenth: {split.train_functions: 384, split.train_share: 0.0625}
  seed: [0]
