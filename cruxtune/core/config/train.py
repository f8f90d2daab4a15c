"""How the model is fine-tuned."""

from cruxtune.core.config.section import Section


class TrainConfig(Section):
    max_steps: int = 1000
