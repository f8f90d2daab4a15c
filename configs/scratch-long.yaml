# `scratch` for twice the tokens, within 2.5 hours on two CPU cores. See docs/lab-model.md.
extends: scratch

data:
  functions: 132000

train:
  max_steps: 11600

eval:
  every: 5800
