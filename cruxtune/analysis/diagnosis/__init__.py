"""Name the likeliest limit of a run, its evidence, and the command to try next."""
