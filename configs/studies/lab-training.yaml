# Which format and which data teach the lab model most, for the same tokens? Each run is about two
# thirds as long as `scratch`. See docs/studies.md.
extends: scratch
allow_stand_in: false

data:
  functions: 120000

train:
  max_tokens: 12000000
  checkpoint_every: 500

eval:
  # Only the first and the last step.
  every: 100000
  train_items: 0
  test_items: 1000

# Shorter examples come more to a step, so that every arm takes about as many steps. An arm has
# the functions for one epoch, or all there are.
grid:
  arm:
    fine-trace: {train.batch_size: 40, split.train_functions: 48000}
    trace: {train.batch_size: 80, train.prompt: trace}
    direct: {train.batch_size: 160, train.prompt: assertion}
    wide: {train.batch_size: 40, data.functions: 56000, data.grammar: wide}
    drills:
      train.batch_size: 48
      data.functions: 56000
      data.difficulty: {drill: 0.3, easy: 0.7}
      train.curriculum: 0.5
  seed: [0, 1, 2]
