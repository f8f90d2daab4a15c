# Every default. A new key is added here; an existing one never changes.
seed: 0
benchmark: null
allow_stand_in: false
workers: null
model:
  name: HuggingFaceTB/SmolLM2-135M
  revision: null
  attention: null
  trust_remote_code: false
  from_scratch: false
  shape: {layers: 4, hidden: 128, heads: 4, mlp: 384, vocabulary: 1024}
data:
  source: synthesis
  functions: 140000
  inputs: 5
  seed: 0
  grammar: basic
  coverage: null
  difficulty: medium
  file: null
  columns: {}
  correct_outputs: false
  filters:
    base: null
    add: []
    skip: []
  recipe:
    model: codellama/CodeLlama-34b-hf
    endpoint: null
    concurrency: 32
    drop_fields: []
    add_fields: {}
    temperature: 1.0
    max_new_tokens: 320
  mix: {}
plant:
  share: 0.0
  kinds: [verbatim, renamed, restructured]
  inputs: 4
  seed: 0
decontam:
  level: minhash
  threshold: 0.7
  deduplicate: false
split:
  heldout_functions: 500
  train_functions: null
  train_share: null
  control: false
  leak_rate: 0.0
  leak_inputs: 10
  seed: 0
teacher:
  model: null
  endpoint: null
  concurrency: 32
  drop_fields: []
  add_fields: {}
  revision: null
  chat: true
  thinking: null
  prefer: reply
  items: 10000
  attempts: 2
  temperature: 0.7
  top_p: 0.95
  max_new_tokens: 2048
  seed: 0
  reuse: null
train:
  max_steps: 1000
  max_tokens: null
  prompt: assertion
  trace_tokens: 256
  reasoning_tokens: 768
  chat: false
  thinking: false
  thinking_tokens: 2048
  batch_size: 256
  formats:
  - input
  - output
  max_length: 1024
  shared_prefix: true
  learning_rate: 1.0e-05
  warmup_steps: 0
  schedule: cosine
  weight_decay: 0.0
  max_grad_norm: 1.0
  curriculum: 0.0
  decay_share: 0.5
  optimizer: adamw
  muon_learning_rate: 0.01
  embedding_learning_rate: null
  compile: false
  lora_rank: 0
  lora_alpha: 32.0
  quantization: none
  precision: auto
  micro_batch_tokens: 2048
  gradient_checkpointing: false
  zero_stage: 0
  offload: none
  checkpoint_every: 100
  keep_checkpoints: 2
  weights_only_checkpoints: false
  background_checkpoints: true
  log_every: 1
reward:
  steps: 0
  prompts: 64
  samples: 8
  temperature: 1.0
  learning_rate: 1.0e-06
eval:
  every: 100
  train_items: 500
  heldout_items: 500
  test_items: null
  benchmarks: {}
  benchmark_items: null
  tasks: [input, output]
  subset_seed: 0
  samples: 10
  temperature: 0.2
  top_p: 0.95
  max_new_tokens: 128
  prompt: auto
  rules: strict
  code:
    benchmarks: []
    items: null
    prompt: complete
    chat: false
    samples: 10
    temperature: 0.0
    max_new_tokens: 1280
  best_by: heldout
  patience: null
  mode: inline
  batch_size: null
  gather: null
  tensor_parallel: null
wandb:
  mode: disabled
  project: cruxtune
  entity: null
  name: null
  table_rows: 20
cluster:
  nodes: 1
  gpus_per_node: null
  cpu_ranks: 1
  gpu_memory_gib: null
  host_memory_gib: null
  measured:
    matmul_tflops: null
    memory_gb_per_s: null
    node_link_gb_per_s: null
    network_gb_per_s: null
    host_link_gb_per_s: null
    disk_gb_per_s: null
  partition: null
  account: null
  qos: null
  time_limit: null
  stop_warning: null
  gpu_type: null
  cores_per_rank: null
  inference_gpus: 1
  sbatch: []
  cpu_jobs:
    partition: null
    qos: null
    time_limit: null
    sbatch: null
    cores: null
    memory_gib: null
  modules: []
  setup: []
  container: []
  python: null
  scratch: null
  model_cache: null
  data_jobs: 4
  recipe_jobs: 4
  teacher_jobs: 4
  parallel_runs: 4
  max_nodes: null
  max_requeues: 20
