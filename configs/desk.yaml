# One run of under two hours on 2 cores, tested on all of CRUXEval.
# No benchmark score was used to choose its settings. docs/results.md has what it scores.
model:
  name: HuggingFaceTB/SmolLM2-135M

# train.max_tokens ends the run within one epoch, so no function is seen twice.
data:
  functions: 8000
  inputs: 2
  difficulty: easy
decontam:
  level: behaviour
split:
  heldout_functions: 200

train:
  max_tokens: 750000
  batch_size: 32
  lora_rank: 32
  learning_rate: 4e-4
  warmup_steps: 20
  schedule: linear
  micro_batch_tokens: 1024
  checkpoint_every: 50
  log_every: 10

eval:
  # Past the last step: only the untrained and the final model are scored.
  every: 10000
  train_items: 0
  heldout_items: 200
  temperature: 0
