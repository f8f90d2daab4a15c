# The whole line on a small model, in minutes on a laptop.
allow_stand_in: true

model:
  name: HuggingFaceTB/SmolLM2-135M

train:
  max_steps: 30
  batch_size: 32
  lora_rank: 16
  learning_rate: 1e-3
  warmup_steps: 3
  micro_batch_tokens: 512
  checkpoint_every: 5

data:
  functions: 1000

split:
  heldout_functions: 100

eval:
  every: 15
  train_items: 60
  heldout_items: 60
  test_items: 100
  temperature: 0
  max_new_tokens: 48
