"""Example formats and prompts: how a sample is put to a model, and how its reply is read."""
