# The whole pipeline on a small model, in minutes on a laptop.
allow_stand_in: true

model:
  name: HuggingFaceTB/SmolLM2-135M

# Few enough for two epochs in 30 steps, so that memorisation can show in the curves.
data:
  functions: 150
  inputs: 2

train:
  max_steps: 30
  batch_size: 32
  lora_rank: 16
  learning_rate: 1e-3
  warmup_steps: 3
  micro_batch_tokens: 512
  checkpoint_every: 5
  log_every: 5

eval:
  every: 15
  train_items: 50
  heldout_items: 50
  test_items: 100
  temperature: 0
  max_new_tokens: 48
