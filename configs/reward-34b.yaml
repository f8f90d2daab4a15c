# trace-34b, and then GRPO with the execution reward: see docs/reward.md.
#
# Drawing the answers takes as many passes as the longest has tokens, however many there are. A few
# large steps make the best use of that.
extends: trace-34b

reward:
  steps: 100
  prompts: 512
  samples: 8
  learning_rate: 1e-6

train:
  # A step of the reward takes five times as long as one of fine-tuning.
  checkpoint_every: 25
