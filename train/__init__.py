"""Batches, the trainer, DeepSpeed, checkpoints and memory plans."""
