"""Deliberate contamination, for experiments."""
