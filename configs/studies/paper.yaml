# The fine-tuning runs of the CRUXEval paper (Gu et al., 2024), drawn beside its results.
# Desk size, on a small model. `paper-full` is the same at the paper's size.
#
# Synthesised functions hardly ever equal a benchmark's, so `weak` and `stronger` differ only on
# data that a model wrote.
model:
  name: HuggingFaceTB/SmolLM2-135M

data:
  functions: 160
  inputs: 3
split:
  heldout_functions: 10

train:
  max_steps: 45
  batch_size: 32
  lora_rank: 16
  learning_rate: 1e-3
  warmup_steps: 3
  micro_batch_tokens: 512
  checkpoint_every: 15
  log_every: 5

eval:
  every: 15
  train_items: 50
  heldout_items: 0
  test_items: 120
  temperature: 0
  max_new_tokens: 48

grid:
  arm:
    stronger: {decontam.level: function}
    weak: {decontam.level: pair}
    half-benchmark: {decontam.level: function, split.leak_rate: 0.5}
  # Both tasks are asked of each model, which gives the mismatched format too.
  train.formats: [[output], [input]]
  seed: [0]
