"""The model that a run starts from, which for a lab model lies in the run's own folder."""

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder


def starting_model(config: Config, folder: RunFolder) -> ModelConfig:
    """What to load. A lab model is there once its training has begun."""
    model = config.model
    return model.saved_at(folder.initial_model) if model.from_scratch else model
