# How strict must decontamination be? For data with leaks of its own, set plant.share=0.
# It fine-tunes the lab model, which must be there first:
#   cruxtune run scratch --out runs/scratch && cruxtune export runs/scratch --out models/scratch
extends: scratch
allow_stand_in: false

model:
  from_scratch: false
  name: ./models/scratch

data:
  functions: 40
  inputs: 1
  # Not the functions that the lab model has learnt from.
  seed: 100
plant:
  share: 0.5
  inputs: 1
split:
  heldout_functions: 10

train:
  # About twelve epochs when nothing is removed, so that this small model memorises the planted copies.
  max_steps: 200
  batch_size: 8
  # Room for the planted copies, whose traces are longer than those of easy functions.
  trace_tokens: 512
  max_length: 1024
  muon_learning_rate: 0.006
  embedding_learning_rate: 0.036
  learning_rate: 1.8e-3
  warmup_steps: 10
  checkpoint_every: 200
  log_every: 25

eval:
  every: 200
  prompt: fine-trace
  train_items: 0
  heldout_items: 0
  test_items: 120

grid:
  arm:
    unplanted: {decontam.level: behaviour, plant.share: 0}
    none: {decontam.level: none}
    pair: {decontam.level: pair}
    function: {decontam.level: function}
    ngram: {decontam.level: ngram}
    canonical: {decontam.level: canonical}
    minhash: {decontam.level: minhash}
    behaviour: {decontam.level: behaviour}
    behaviour-control: {decontam.level: behaviour, split.control: true}
  seed: [0, 1, 2]
