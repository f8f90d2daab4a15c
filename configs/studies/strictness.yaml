# How strict must decontamination be? For data with leaks of its own, set plant.share=0.
# Desk size: output prediction on a small model. `strictness-full` is the same at the paper's size.
model:
  name: HuggingFaceTB/SmolLM2-135M

data:
  functions: 70
  inputs: 2
plant:
  share: 0.5
  inputs: 1
split:
  heldout_functions: 10

train:
  # Six epochs when nothing is removed, so that this small model memorises the planted copies.
  max_steps: 162
  batch_size: 8
  formats: [output]
  lora_rank: 16
  learning_rate: 1e-3
  warmup_steps: 3
  schedule: linear
  micro_batch_tokens: 512
  log_every: 8

eval:
  every: 162
  tasks: [output]
  train_items: 0
  heldout_items: 0
  test_items: 96
  temperature: 0
  max_new_tokens: 48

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
    pair-control: {decontam.level: pair, split.control: true}
    function-control: {decontam.level: function, split.control: true}
    ngram-control: {decontam.level: ngram, split.control: true}
    canonical-control: {decontam.level: canonical, split.control: true}
    minhash-control: {decontam.level: minhash, split.control: true}
    behaviour-control: {decontam.level: behaviour, split.control: true}
  seed: [0]
