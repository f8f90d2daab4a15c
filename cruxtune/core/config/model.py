"""The model to fine-tune."""

from cruxtune.core.config.section import Section


class ModelConfig(Section):
    name: str = "HuggingFaceTB/SmolLM2-135M"
    """A hub id or a folder."""
