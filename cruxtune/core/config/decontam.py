"""How strictly training samples are kept apart from the benchmark."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from cruxtune.core.config.section import Section

Level = Literal["none", "pair", "function", "ngram", "canonical", "minhash", "behaviour"]

LEVELS: tuple[Level, ...] = get_args(Level)
"""From the weakest to the strictest."""

LOWEST_THRESHOLD = 0.5
"""A scan stores every likeness from here up, so that any threshold can be applied afterwards."""


class DecontamConfig(Section):
    level: Level = "minhash"
    """What counts as a benchmark function. Each level also removes all that the lower ones do."""
    threshold: Annotated[float, Field(ge=LOWEST_THRESHOLD, le=1)] = 0.7
    """The Jaccard likeness of canonical tokens from which two functions are near-duplicates."""
    deduplicate: bool = False
    """Also keep only one of each group of near-duplicate functions within the training set."""
