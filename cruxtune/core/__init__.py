"""Types, config, prompts, the benchmark and files on disk."""
