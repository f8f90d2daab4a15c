"""Evaluation during training: the callback, its work across ranks, and wandb."""
