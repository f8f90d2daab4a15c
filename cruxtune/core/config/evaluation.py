"""When and how accuracy is measured during training."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from cruxtune.core.config.code_writing import CodeConfig
from cruxtune.core.config.section import OPERATIONAL, SampleTasks, Section
from cruxtune.core.registry import EvalPrompt
from cruxtune.core.types import PREDICTION_TASKS, SPLITS

GATHER_SHARE = 0.8
"""The share of free memory that gathered weights may take. The KV cache needs the rest."""

_BENCHMARK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_TAKEN_NAMES = (*SPLITS, "transfer", "code")


class EvalConfig(Section):
    """When and how accuracy is measured during training. See docs/hooks.md."""

    every: PositiveInt = 100
    """Steps between evaluations. Step 0 and the last step are always evaluated."""
    train_items: NonNegativeInt = 500
    """How many items of the train split to evaluate. 0 leaves the split out.

    They are samples that the model has trained on by the first evaluation after step 0.
    """
    heldout_items: NonNegativeInt = 500
    """How many items of the heldout split to evaluate. 0 leaves the split out."""
    test_items: NonNegativeInt | None = None
    """How many benchmark items to evaluate, as a seeded subset.

    `null` takes the whole benchmark, and 0 leaves the test split out.
    """
    benchmarks: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """More benchmarks to evaluate beside the test split, as `name: file or hub id`.

    Each gets its own curve, and its name is the `split` of its rows in `metrics.jsonl`. The
    training data is also decontaminated against them. `eval.benchmarks.NAME=null` leaves one out.
    """
    benchmark_items: PositiveInt | None = None
    """How many items of each of `eval.benchmarks` to evaluate, as a seeded subset.

    `null` takes all. The training data is always decontaminated against all.
    """
    tasks: SampleTasks = PREDICTION_TASKS
    """The tasks to evaluate, whichever ones `train.formats` trains on."""
    subset_seed: NonNegativeInt = 0
    """Seeds the choice of items. With 0 they are the items of `cruxtune evaluate --limit`.

    It is separate from `seed`, so that runs with different seeds can be compared item by item.
    """

    samples: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many answers are sampled for each item; pass@5 needs at least five.

    At temperature 0 there is only one, whatever this says.
    """
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.2
    """The sampling temperature. 0 decodes greedily.

    The CRUXEval paper measures pass@1 at 0.2 and pass@5 at 0.8. A run measures both at this one
    temperature.
    """
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    """The top-p of nucleus sampling. There is no top-k."""
    max_new_tokens: PositiveInt = 128
    """The most tokens in an answer. A reply with a trace may take `train.trace_tokens` more.

    With `train.chat`, a reply that repeats the assertion may take 128 more. In the `reasoning`
    format it may take those 128 and `train.reasoning_tokens` more.
    """
    prompt: EvalPrompt = "auto"
    """The example format in which the model is asked.

    `auto` uses `train.prompt`, except at step 0. There it asks for plain assertions, because an
    untrained model has never seen a trace.
    """
    rules: Literal["strict", "reference"] = "strict"
    """The scoring rules behind the metrics. `scored.json` always has the verdicts of both.

    `strict` accepts only a literal output or one plain call, and `reference` gives the CRUXEval
    leaderboard's verdicts. See docs/scoring.md.
    """

    code: CodeConfig = CodeConfig()

    best_by: str = "heldout"
    """Whose pass@1 chooses the best step: `heldout`, or the name of one of `eval.benchmarks`.

    The test split never does, and a copy of it or of CRUXEval is refused.
    """
    patience: PositiveInt | None = None
    """Stop early after this many evaluations in a row without a new best step.

    `null` never stops early. It cannot be combined with `eval.mode=watch` or `reward.steps`.
    """

    mode: Annotated[Literal["inline", "watch"], OPERATIONAL] = "inline"
    """`inline` pauses training for each evaluation.

    `watch` saves a checkpoint instead, for a separate `cruxtune watch` process to evaluate.
    """
    batch_size: Annotated[PositiveInt | None, OPERATIONAL] = None
    """The most sequences that one rank decodes at once. `null` chooses it by the free memory.

    In bf16, another batch size rounds differently, which can change a few answers.
    """
    gather: Annotated[bool | None, OPERATIONAL] = None
    """Under ZeRO-3, whether each rank all-gathers a whole copy of the weights to generate with.

    `false` leaves them sharded, which is far slower. `null` gathers them if the copy takes at most
    80% of every rank's free memory, and otherwise tries `eval.tensor_parallel`.
    """
    tensor_parallel: Annotated[Annotated[int, Field(ge=2)] | None, OPERATIONAL] = None
    """Under ZeRO-3, how many ranks split one copy of the weights between them to generate with.

    It must divide the number of ranks, and cannot be combined with `eval.gather`. `null` chooses by
    the free memory, among the ranks of one node. See docs/hooks.md.
    """

    @property
    def answers_per_item(self) -> int:
        return self.samples if self.temperature else 1

    @property
    def has_best_step(self) -> bool:
        return bool(self.heldout_items) or self.best_by != "heldout"

    def steps(self, max_steps: int) -> list[int]:
        """The steps that are evaluated in a run of `max_steps`."""
        if not (self.train_items or self.heldout_items or self.test_items != 0 or self.benchmarks):
            return []
        return [*range(0, max_steps, self.every), max_steps]

    @field_validator("benchmarks", mode="before")
    @classmethod
    def _check_names(cls, given: object) -> object:
        if given is None:
            return {}
        if not isinstance(given, dict):
            raise ValueError("Give each benchmark a name, as in eval.benchmarks.dev=dev.jsonl")
        named = {name: source for name, source in given.items() if source is not None}
        # A name becomes part of a folder's, and some file systems ignore case.
        taken = {*_TAKEN_NAMES}
        for name in map(str, named):
            if not _BENCHMARK_NAME.fullmatch(name):
                raise ValueError(
                    f"eval.benchmarks cannot have the name '{name}'. Use at most 40 letters, "
                    "digits, - and _"
                )
            if name.lower() in taken:
                raise ValueError(f"The name '{name}' in eval.benchmarks is taken. Choose another")
            taken.add(name.lower())
        return named

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.best_by not in (choices := ("heldout", *self.benchmarks)):
            raise ValueError(
                f"eval.best_by is '{self.best_by}', but only the heldout split or one of "
                f"eval.benchmarks can choose the best step. Give {' or '.join(choices)}."
            )
        if self.code.benchmarks and not self.steps(1):
            raise ValueError("eval.code is measured along with the splits. Leave one of them in.")
        if self.tensor_parallel and self.gather is not None:
            raise ValueError(
                "eval.tensor_parallel and eval.gather each force a layout of the weights. Set one "
                "of them to null."
            )
        if self.patience and not self.has_best_step:
            raise ValueError("eval.patience goes by the heldout split. Raise eval.heldout_items.")
        if self.patience and self.mode == "watch":
            raise ValueError(
                "eval.patience needs eval.mode=inline: with a separate process, the step where "
                "training stops would depend on timing."
            )
        return self
