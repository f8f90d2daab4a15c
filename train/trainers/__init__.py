"""The fine-tuning trainer, and what the reward's trainer shares with it."""
