# trace-34b, and then GRPO with the execution reward: see docs/reward.md.
#
# These GPUs have no room for a whole copy of the weights, so each generated token all-gathers
# them again, however many traces are being written. A few large steps make the best use of that.
extends: trace-34b

reward:
  steps: 100
  prompts: 512
  samples: 8
  learning_rate: 1e-6

train:
  # A step of the reward takes many minutes.
  checkpoint_every: 25
