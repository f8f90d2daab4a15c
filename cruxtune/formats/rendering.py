"""Make samples into training examples: bare assertions, or traces that keep to a budget."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.prompts import assertion_example, steps_text, trace_example
from cruxtune.inference.tokens import encode_examples
from cruxtune.programs.tracing.steps import Step, Trace, shortenings
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

CountTokens = Callable[[list[str]], list[int]]
Fate = Literal["whole", "shortened", "over_budget", "untraceable"]
LOSSES: dict[Fate, str] = {
    "over_budget": "its trace is over the budget of tokens, even with its loops shortened",
    "untraceable": "its call fails when traced, or does not give the stated output",
}


@dataclass(frozen=True, slots=True)
class Rendered:
    """One sample's examples."""

    examples: Mapping[PredictionTask, Example]
    """None at all if the sample has no trace that fits."""
    fate: Fate = "whole"


def token_counter(tokenizer: "PreTrainedTokenizerBase") -> CountTokens:
    """Counts texts as training encodes an answer, less its stop token."""

    def count(texts: list[str]) -> list[int]:
        encoded = encode_examples(tokenizer, [Example(")", text) for text in texts])
        return [len(answer) - 1 for _, answer in encoded]

    return count


def render_assertions(samples: Sequence[Sample], tasks: Sequence[PredictionTask]) -> list[Rendered]:
    return [Rendered({task: assertion_example(s, task) for task in tasks}) for s in samples]


def render_traces(
    samples: Sequence[Sample],
    tasks: Sequence[PredictionTask],
    *,
    budget: int,
    count_tokens: CountTokens,
    sandbox: Sandbox,
) -> list[Rendered]:
    """Each with the fullest form of its trace that takes at most `budget` tokens."""
    traces = trace_samples(samples, sandbox)
    rendered = [Rendered({}, _failure(*pair)) for pair in zip(samples, traces, strict=True)]
    forms = {
        index: shortenings(trace.steps)
        for index, trace in enumerate(traces)
        if trace.ending == "returned" and rendered[index].fate != "untraceable"
    }
    # In rounds, since a tokenizer is many times faster on a batch.
    while tried := {i: steps for i in forms if (steps := _next_form(forms[i], budget)) is not None}:
        lengths = count_tokens([steps_text(steps) for steps in tried.values()])
        for (index, steps), length in zip(tried.items(), lengths, strict=True):
            if length <= budget:
                examples = {task: trace_example(samples[index], task, steps) for task in tasks}
                whole = steps is traces[index].steps
                rendered[index] = Rendered(examples, "whole" if whole else "shortened")
                del forms[index]
    return rendered


def _next_form(forms: Iterator[Sequence[Step]], budget: int) -> Sequence[Step] | None:
    """A step takes a token at the least, which spares counting those of a long trace."""
    return next((steps for steps in forms if len(steps) <= budget), None)


def _failure(sample: Sample, trace: Trace) -> Fate:
    """What became of the sample, should no form of its trace fit."""
    gives_output = trace.ending == "returned" and _equal(trace.result, sample.output)
    return "over_budget" if gives_output or trace.ending == "too_long" else "untraceable"


def _equal(result: str, output: str) -> bool:
    try:
        return result == output or bool(ast.literal_eval(result) == ast.literal_eval(output))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return False
