"""When and how accuracy is measured during training."""

from cruxtune.core.config.section import Section


class EvalConfig(Section):
    every: int = 100
