# Why does it plateau? Every arm takes the same steps, so less data means more epochs.
extends: paper-34b

data:
  # Enough to leave 140,000 after decontamination and the heldout split.
  functions: 160000

train:
  # A decaying learning rate would flatten any accuracy curve.
  schedule: constant

grid:
  arm:
    medium-140000: {data.difficulty: medium, split.train_functions: 140000}
    medium-35000: {data.difficulty: medium, split.train_functions: 35000}
    medium-8750: {data.difficulty: medium, split.train_functions: 8750}
    easy-140000: {data.difficulty: easy, split.train_functions: 140000}
    hard-140000: {data.difficulty: hard, split.train_functions: 140000}
  # Imported functions have no difficulty, and there may be fewer than 140,000 of them.
  arm_if_imported:
    whole: {split.train_functions: 140000, split.train_share: 1}
    quarter: {split.train_functions: 140000, split.train_share: 0.25}
    sixteenth: {split.train_functions: 140000, split.train_share: 0.0625}
  seed: [0]
