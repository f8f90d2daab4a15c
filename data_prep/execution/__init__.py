"""Run functions on their inputs, and keep the samples that pass the filters."""
