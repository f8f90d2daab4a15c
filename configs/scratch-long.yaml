# A larger lab model, sized for 2.5 hours on two CPU cores. See docs/lab-model.md.
extends: scratch

model:
  shape: {layers: 6, hidden: 160, heads: 5, mlp: 448}

data:
  functions: 128000

train:
  max_steps: 8400
  batch_size: 24
  trace_tokens: 256

eval:
  every: 2800
