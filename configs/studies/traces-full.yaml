# Do execution traces and the reward beat direct answers for the same compute?
#
# 110 million tokens are nearly one epoch over the traces, and three over the direct answers.
# Drawing the reward's answers costs as much as training on 10 million. Training on them adds up to
# 30 million, but far less when a question's answers are alike, so the page counts each arm's own.
extends: reward-34b

train:
  max_tokens: 110000000

grid:
  arm:
    direct: {train.prompt: assertion, train.batch_size: 4200, reward.steps: 0}
    trace: {reward.steps: 0}
    trace+reward: {train.max_tokens: 90000000, reward.steps: 100}
  seed: [0]
