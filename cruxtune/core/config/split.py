"""How decontaminated samples become the train and heldout splits."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cruxtune.core.config.section import Section


class SplitConfig(Section):
    """Divides the decontaminated samples into the train and heldout splits. See docs/data.md."""

    heldout_functions: PositiveInt = 500
    """How many functions to keep out of training, with all their samples.

    At most a fifth of the functions are held out, whatever this says. The sources of `data.mix`
    give equal parts.
    """
    train_functions: PositiveInt | None = None
    """Train on only this many of the remaining functions. `null` trains on all of them.

    A larger number includes the functions of a smaller one, and the heldout split stays the same.
    """
    train_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """Train on only this share of the remaining functions, for data whose size is not known.

    `split.train_functions` is then a ceiling: the share is of that many, or of all if there are
    fewer. `null` takes no share.
    """
    control: bool = False
    """Drop as many samples as `decontam.level` would remove, but choose them at random.

    Such a control run separates the effect of removing leaks from that of having less data. It
    cannot be combined with `split.train_functions` or `split.train_share`.
    """
    leak_rate: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of training samples that are benchmark functions with new inputs.

    This contaminates the run on purpose, to measure how much a leak raises the test score.
    """
    leak_inputs: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many new inputs are sought for each leaked function.

    Samples are repeated if `split.leak_rate` needs more than were found.
    """
    seed: NonNegativeInt = 0
    """Seeds the choice of heldout functions, of training functions and of leaked inputs."""

    def functions_to_train(self, left: int) -> int:
        """Of those `left` after the heldout split. Without a share, it may ask for too many."""
        if self.train_share is None:
            return self.train_functions or left
        return max(round(self.train_share * min(self.train_functions or left, left)), 1)

    @model_validator(mode="after")
    def _one_way_to_shrink(self) -> Self:
        if self.control and (self.train_functions or self.train_share):
            key = "train_functions" if self.train_functions else "train_share"
            raise ValueError(
                f"split.control matches a level's size, and split.{key} sets another. Leave one out"
            )
        return self
