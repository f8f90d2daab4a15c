"""The file of samples that a run is fine-tuned on."""

from pathlib import Path

from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder


def fine_tuning_samples(config: Config, folder: RunFolder) -> Path:
    """The train split, or with a teacher the part of it that has reasoning."""
    return folder.taught_samples if config.teacher.model else folder.train_samples
