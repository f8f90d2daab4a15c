"""Presets, which `cruxtune run` takes by name."""
