"""When and how accuracy is measured during training."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cruxtune.core.config.code_writing import CodeConfig
from cruxtune.core.config.section import OPERATIONAL, SampleTasks, Section
from cruxtune.core.registry import EvalPrompt
from cruxtune.core.types import PREDICTION_TASKS

GATHER_SHARE = 0.8
"""The share of free memory that gathered weights may take. The key-value cache needs the rest."""


class EvalConfig(Section):
    every: PositiveInt = 100
    """Steps between evaluations. Step 0 and the last step are evaluated too."""
    train_items: NonNegativeInt = 500
    """Samples that the model has trained on by the first evaluation. 0 leaves the split out."""
    heldout_items: NonNegativeInt = 500
    """Samples of functions that it never trains on. 0 leaves the split out."""
    test_items: NonNegativeInt | None = None
    """None takes the whole benchmark, a number a seeded subset, and 0 leaves the split out."""
    tasks: SampleTasks = PREDICTION_TASKS
    """The tasks to ask, whichever formats are trained."""
    subset_seed: NonNegativeInt = 0
    """Picks the items. It is not the run's seed, so that runs can be compared item by item."""

    samples: Annotated[int, Field(ge=1, le=1000)] = 10
    """Answers drawn for each item. At temperature 0 there is only one."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.2
    """0 decodes greedily."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    """The share of probability that sampling draws from."""
    max_new_tokens: PositiveInt = 128
    """The most tokens in an answer. A reply with a trace may take `train.trace_tokens` more."""
    prompt: EvalPrompt = "auto"
    """`auto` asks as the run trains, but for a bare assertion at step 0, before any training."""
    rules: Literal["strict", "reference"] = "strict"
    """Which rules judge the answers."""

    code: CodeConfig = CodeConfig()

    patience: PositiveInt | None = None
    """Stop once this many evaluations in a row have not beaten the best heldout pass@1."""

    mode: Annotated[Literal["inline", "watch"], OPERATIONAL] = "inline"
    """`inline` pauses training to evaluate; `watch` leaves that to `cruxtune watch`."""
    batch_size: Annotated[PositiveInt | None, OPERATIONAL] = None
    """The most sequences that one rank decodes at once. None goes by the memory that is free."""
    gather: Annotated[bool | None, OPERATIONAL] = None
    """Under ZeRO-3, whether each rank takes a whole copy of the weights to generate, which is
    several times faster. None does so when the copy fits in the memory that is free."""

    @property
    def answers_per_item(self) -> int:
        return self.samples if self.temperature else 1

    def steps(self, max_steps: int) -> list[int]:
        """The steps that are evaluated in a run of `max_steps`."""
        if not (self.train_items or self.heldout_items or self.test_items != 0):
            return []
        return [*range(0, max_steps, self.every), max_steps]

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.code.benchmarks and not self.steps(1):
            raise ValueError("eval.code is measured along with the splits. Leave one of them in.")
        if self.patience and not self.heldout_items:
            raise ValueError("eval.patience goes by the heldout split. Raise eval.heldout_items.")
        if self.patience and self.mode == "watch":
            raise ValueError(
                "eval.patience needs eval.mode=inline: with a separate process, the step where "
                "training stops would depend on timing."
            )
        return self
