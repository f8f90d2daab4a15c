"""How strictly training samples are kept apart from the benchmark."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from cruxtune.core.config.section import Section

Level = Literal["none", "pair", "function", "ngram", "canonical", "minhash", "behaviour"]

LEVELS: tuple[Level, ...] = get_args(Level)
"""From the weakest to the strictest."""

LOWEST_THRESHOLD = 0.5
"""A scan stores every similarity from here up, so that any threshold can be applied afterwards."""


class DecontamConfig(Section):
    """Removes training samples that resemble the benchmark. See docs/decontamination.md."""

    level: Level = "minhash"
    """How strict to be. Each level also removes everything that the levels before it remove.

    `pair` removes a benchmark function with that item's own input, and `function` with any input.
    `ngram` removes code that shares 10 words in a row with one. `canonical` also sees through
    renaming and common rewrites, `minhash` removes near-duplicates, and `behaviour` runs the code
    and removes functions that give the same results.
    """
    threshold: Annotated[float, Field(ge=LOWEST_THRESHOLD, le=1)] = 0.7
    """The Jaccard similarity at or above which two functions count as near-duplicates.

    It is computed on the tokens of their canonical forms. At every level, a run also uses it to
    drop the training functions that are near-duplicates of heldout ones.
    """
    deduplicate: bool = False
    """Also keep only one function of each group of near-duplicates within the data itself."""
