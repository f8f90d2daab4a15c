# The lab model, trained from random weights on two CPU cores. See docs/lab-model.md.
allow_stand_in: true

model:
  from_scratch: true

# One epoch. Few inputs to a function keep the small batches varied.
data:
  functions: 66000
  inputs: 2
  difficulty: easy

split:
  heldout_functions: 1000

train:
  max_steps: 5800
  batch_size: 20
  formats: [output]
  prompt: fine-trace
  trace_tokens: 192
  max_length: 384
  optimizer: muon
  muon_learning_rate: 0.01
  embedding_learning_rate: 0.06
  learning_rate: 3e-3
  warmup_steps: 30
  schedule: wsd
  decay_share: 0.7
  precision: fp32
  compile: true
  micro_batch_tokens: 8192
  checkpoint_every: 200
  log_every: 50

eval:
  every: 2900
  tasks: [output]
  train_items: 200
  heldout_items: 1000
  temperature: 0
  max_new_tokens: 64
