"""Where the training functions come from."""

from cruxtune.core.config.section import Section


class DataConfig(Section):
    functions: int = 140_000
    inputs: int = 5
