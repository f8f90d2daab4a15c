"""How decontaminated samples become the train and heldout splits."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from cruxtune.core.config.section import Section


class SplitConfig(Section):
    heldout_functions: PositiveInt = 500
    """Functions kept out of training, with all their pairs; at most a fifth of those there are."""
    leak_rate: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of training samples that are benchmark functions with new inputs.

    This contaminates the run on purpose, to measure what a leak is worth.
    """
    leak_inputs: Annotated[int, Field(ge=1, le=1000)] = 10
    """New inputs sought for each leaked function. Pairs repeat if `leak_rate` needs more."""
    seed: NonNegativeInt = 0
    """Seeds the choice of heldout functions and of leaked inputs."""
