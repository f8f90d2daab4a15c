"""Logging to Weights & Biases."""

from cruxtune.core.config.section import Section


class WandbConfig(Section):
    mode: str = "disabled"
