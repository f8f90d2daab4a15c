"""How strictly training samples are kept apart from the benchmark."""

from cruxtune.core.config.section import Section


class DecontamConfig(Section):
    level: str = "minhash"
