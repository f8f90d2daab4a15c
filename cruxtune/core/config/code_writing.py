"""Which code-writing benchmarks are measured during training, and how."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from cruxtune.core.config.section import Section

CodePrompt = Literal["complete", "instruct"]

MAX_CODE_TOKENS = 1280
"""What BigCodeBench's own harness allows."""

_Sources = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class CodeConfig(Section):
    """Code-writing benchmarks to measure at every evaluation. See docs/transfer.md."""

    benchmarks: _Sources = ()
    """HumanEval or BigCodeBench, as files or hub ids. A single one need not be written as a list.

    The training data is also decontaminated against them.
    """
    items: PositiveInt | None = None
    """How many problems of each benchmark to evaluate, as a seeded subset. `null` takes all.

    The subset is chosen before the problems that cannot run on this machine are left out.
    """
    prompt: CodePrompt = "complete"
    """`complete` gives the model the code up to the end of the docstring.

    `instruct` describes the problem in words, for benchmarks that have such prompts.
    """
    chat: bool = False
    """Send the prompt as a user's message, through the model's chat template.

    With `train.chat` it always is.
    """
    samples: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many solutions are sampled for each problem. At temperature 0 there is only one."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    """The sampling temperature. 0 decodes greedily, as the leaderboards do.

    Above 0, top-p is 0.95.
    """
    max_new_tokens: PositiveInt = MAX_CODE_TOKENS
    """The most tokens in a solution."""
