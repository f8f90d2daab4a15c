"""Copies of benchmark items that are put in the data on purpose, for decontamination to find."""

from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeInt, field_validator

from cruxtune.core.config.section import Section

CopyKind = Literal["verbatim", "renamed", "restructured"]
COPY_KINDS: tuple[CopyKind, ...] = get_args(CopyKind)


class PlantConfig(Section):
    """Adds copies of benchmark items to the data, to measure what decontamination misses.

    The test scores of such a run are contaminated on purpose, and its metrics and its report say
    so. See docs/studies.md.
    """

    share: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the tested items that get a copy in the data. 0 plants nothing."""
    kinds: Annotated[tuple[CopyKind, ...], Field(min_length=1)] = COPY_KINDS
    """The kinds of copy. Each item gets only one, so that their effects can be told apart.

    `verbatim` is the item's own code. `renamed` has other names for the function and its variables.
    `restructured` is renamed, and then given two rewrites that keep its behaviour.
    """
    inputs: Annotated[int, Field(ge=0, le=100)] = 4
    """How many new inputs are sought for each copy, besides the item's own input."""
    seed: NonNegativeInt = 0
    """Seeds the choice of items, rewrites and inputs."""

    @field_validator("kinds")
    @classmethod
    def _in_one_order(cls, kinds: tuple[CopyKind, ...]) -> tuple[CopyKind, ...]:
        return tuple(kind for kind in COPY_KINDS if kind in kinds)
