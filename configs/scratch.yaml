# The lab model, trained from random weights on two CPU cores. See docs/lab-model.md.
allow_stand_in: true

model:
  from_scratch: true

data:
  functions: 80000
  inputs: 4
  difficulty: easy

split:
  heldout_functions: 1000

train:
  max_steps: 9000
  batch_size: 80
  formats: [output]
  max_length: 384
  optimizer: muon
  muon_learning_rate: 0.01
  learning_rate: 3e-3
  warmup_steps: 50
  schedule: linear
  precision: fp32
  compile: true
  micro_batch_tokens: 8192
  checkpoint_every: 500
  log_every: 50

eval:
  every: 1500
  tasks: [output]
  train_items: 250
  heldout_items: 1000
  temperature: 0
  max_new_tokens: 96
