# Which format and which grammar teach the lab model most, for the same tokens? Each run is about
# three tenths as long as `scratch`. See docs/studies.md.
extends: scratch
allow_stand_in: false

data:
  functions: 48000

train:
  max_tokens: 5000000
  checkpoint_every: 500

eval:
  # Only the first and the last step.
  every: 100000
  train_items: 0
  test_items: 300

# Shorter examples come more to a step, so that a step has 2,000 to 3,000 tokens. Direct answers
# go through their functions 1.3 times, and the others just under once.
grid:
  arm:
    direct: {train.batch_size: 48, train.prompt: assertion}
    trace: {train.batch_size: 28, train.prompt: trace, split.train_functions: 32000}
    fine-trace: {split.train_functions: 20000}
    wide: {data.functions: 24000, data.grammar: wide}
  seed: [0, 1, 2]
