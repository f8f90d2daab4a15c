"""How decontaminated samples become the train and heldout splits."""

from cruxtune.core.config.section import Section


class SplitConfig(Section):
    heldout_functions: int = 500
    leak_rate: float = 0.0
