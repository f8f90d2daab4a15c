# Code Llama 34B on one GPU of 48 GiB: an adapter on a 4-bit base (QLoRA), with lora-7b's data.
#
# It needs the extra `qlora`. Its scores, those of step 0 included, are of the 4-bit model.
# paper-34b.yaml lists the other differences from the paper.
# For all of the data: data.functions=140000 train.batch_size=1400.
extends: lora-7b

model:
  name: codellama/CodeLlama-34b-hf

train:
  quantization: nf4
  learning_rate: 1e-4

cluster:
  gpu_memory_gib: 48
