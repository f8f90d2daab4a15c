"""Training: batches, the trainers, ranks and ZeRO, checkpoints, GRPO and resource plans."""
