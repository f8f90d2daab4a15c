"""Run a top-level script as if it were a function."""
