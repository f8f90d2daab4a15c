# A larger lab model on one H100 with 16 cores. See docs/lab-model.md.
extends: scratch

model:
  shape: {layers: 8, hidden: 384, heads: 6, mlp: 1024, vocabulary: 2048}

data:
  functions: 240000
  inputs: 3
  grammar: wide
  difficulty: {drill: 0.1, easy: 0.7, medium: 0.2}

train:
  prompt: fine-trace
  trace_tokens: 384
  max_length: 768
  max_steps: 6000
  batch_size: 320
  weight_decay: 0.05
  precision: auto
  micro_batch_tokens: 53248
  checkpoint_every: 2000

eval:
  every: 6000
