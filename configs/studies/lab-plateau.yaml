# Why does it plateau? Every arm takes the same steps, so less data means more epochs.
# It fine-tunes the lab model, which must be there first:
#   cruxtune run scratch --out runs/scratch && cruxtune export runs/scratch --out models/scratch
extends: scratch
allow_stand_in: false

model:
  from_scratch: false
  name: ./models/scratch

data:
  functions: 3000
  # Not the functions that the lab model has learnt from.
  seed: 100
split:
  heldout_functions: 200

train:
  # One epoch over 2,400 functions x 2 inputs.
  max_steps: 300
  batch_size: 16
  muon_learning_rate: 0.002
  embedding_learning_rate: 0.012
  learning_rate: 6e-4
  warmup_steps: 10
  # A decaying learning rate would flatten any accuracy curve.
  schedule: constant
  log_every: 25

eval:
  every: 75
  prompt: fine-trace
  train_items: 100
  heldout_items: 200
  test_items: 300

grid:
  arm:
    easy-2400: {split.train_functions: 2400}
    easy-150: {split.train_functions: 150}
    medium-2400: {split.train_functions: 2400, data.difficulty: medium}
    wide-2400: {split.train_functions: 2400, data.grammar: wide}
  seed: [0, 1, 2]
