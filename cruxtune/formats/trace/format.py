"""The `trace` format: the call's steps, within a budget of tokens, and then the answer."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

from cruxtune.core.statistics import Estimate
from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.extraction import extract, unfinished_assertion
from cruxtune.formats.protocol import DropReason, ExampleFormat, Lengths, Rendered
from cruxtune.formats.question import Reply
from cruxtune.formats.replies.thoughts import without_thoughts
from cruxtune.formats.trace.metrics import measure_traces
from cruxtune.formats.trace.text import (
    CALL,
    RETURN,
    TRACE_STOP,
    steps_text,
    trace_example,
    trace_prompt,
)
from cruxtune.inference.tokens import encode_examples
from cruxtune.programs.tracing.steps import Trace, shortenings
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Form = TypeVar("Form")


class TraceFormat(ExampleFormat):
    title = "traces"
    counts_tokens = True
    max_new_tokens = 1024
    fine: ClassVar[bool] = False
    """Whether a step is an operation, and not a statement."""
    lengths_by_budget: ClassVar[Mapping[int, Lengths]] = {
        64: Lengths(67, 47, 62),
        96: Lengths(69, 54, 70),
        128: Lengths(69, 58, 74),
        256: Lengths(69, 63, 80),
        512: Lengths(69, 65, 82),
    }

    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        """A chat message is the bare prompt too, as in the file that `cruxtune examples` writes."""
        return trace_prompt(sample, task)

    def prefill(self, prompt: str, sample: Sample, task: PredictionTask) -> str:
        return CALL + sample.function_name if task == "input" else ""

    def stop(self, *, continued: bool) -> str:
        return TRACE_STOP

    def extract(
        self, reply: str, sample: Sample, task: PredictionTask, *, continued: bool
    ) -> str | None:
        """The first value that is returned, or the last call that is proposed, confirmed or not."""
        if task == "output":
            _, found, rest = f"\n{reply.lstrip() if self.chat else reply}".partition(f"\n{RETURN}")
            rest = f" {rest}"
        else:
            _, found, rest = f"\n{reply}".rpartition(f"\n{CALL}{sample.function_name}")
            rest = rest.partition("\n")[0]
        line = unfinished_assertion(sample, task) + rest
        return extract(line, sample, task, continued=True) if found else None

    def measure(
        self,
        replies: Mapping[Sample, Sequence[Reply]],
        task: PredictionTask,
        *,
        may_run: Callable[[str, Sample], bool],
        sandbox: Sandbox,
        folder: Path,
    ) -> dict[str, Estimate]:
        if self.chat:
            replies = {s: [self._said(r, s, task) for r in drawn] for s, drawn in replies.items()}
        return measure_traces(replies, task, may_run, sandbox, folder, fine=self.fine)

    def _said(self, reply: Reply, sample: Sample, task: PredictionTask) -> Reply:
        """A chat's reply without the thought or the space that it may open with."""
        start = self.prefill("", sample, task)
        return replace(
            reply, text=start + without_thoughts(reply.text.removeprefix(start)).lstrip()
        )

    def render(
        self,
        samples: Sequence[Sample],
        tasks: Sequence[PredictionTask],
        tokenizer: "PreTrainedTokenizerBase | None",
        sandbox: Sandbox,
    ) -> list[Rendered]:
        """Each with the fullest form of its trace that keeps to `train.trace_tokens`."""
        assert tokenizer is not None
        traces = trace_samples(samples, sandbox, fine=self.fine)
        rendered = [Rendered({}, _failure(*pair)) for pair in zip(samples, traces, strict=True)]
        budget = self.train.trace_tokens
        forms = {
            # A step takes a token at the least, which spares counting those of a long trace.
            index: ((steps_text(s), s) for s in shortenings(trace.steps) if len(s) <= budget)
            for index, trace in enumerate(traces)
            if trace.ending == "returned" and rendered[index].status != "untraceable"
        }
        for index, steps in self.first_within_budget(forms, tokenizer).items():
            examples = {task: trace_example(samples[index], task, steps) for task in tasks}
            whole = steps is traces[index].steps
            rendered[index] = Rendered(examples, "whole" if whole else "shortened")
        return rendered

    def first_within_budget(
        self, forms: Mapping[int, Iterator[tuple[str, Form]]], tokenizer: "PreTrainedTokenizerBase"
    ) -> dict[int, Form]:
        """For each key, the first form whose text keeps to `train.trace_tokens`, if any does."""
        budget, waiting = self.train.trace_tokens, list(forms)
        found: dict[int, Form] = {}
        # In rounds, since a tokenizer is many times faster on a batch.
        while tried := {key: form for key in waiting if (form := next(forms[key], None))}:
            # An ASCII character takes a token at the most.
            long = {k: t for k, (t, _) in tried.items() if len(t) >= budget or not t.isascii()}
            encoded = encode_examples(tokenizer, [Example(")", text) for text in long.values()])
            # The stop token is no part of the steps.
            waiting = [k for k, (_, t) in zip(long, encoded, strict=True) if len(t) - 1 > budget]
            found |= {key: tried[key][1] for key in tried.keys() - waiting}
        return found

    @property
    def lengths(self) -> Lengths:
        known = self.lengths_by_budget
        plain = known[min(known, key=lambda budget: abs(budget - self.train.trace_tokens))]
        if self.chat:  # The template's own tokens.
            return replace(plain, prompt=plain.prompt + 30, shared=plain.shared + 9)
        return plain

    @property
    def reasoning_tokens(self) -> int:
        return self.train.trace_tokens

    @property
    def drop_reasons(self) -> Mapping[str, DropReason]:
        return {
            "over_budget": DropReason(
                "its trace is over the budget of tokens, even with its loops shortened",
                f"a trace longer than train.trace_tokens={self.train.trace_tokens} tokens",
            ),
            "untraceable": DropReason(
                "its call fails when traced, or does not give the stated output",
                "not giving their output when traced",
            ),
        }

    def summary(self, statuses: Mapping[str, int]) -> dict[str, object]:
        names = ("whole", "shortened", *self.drop_reasons)
        return {"traces": {name: statuses.get(name, 0) for name in names}}


def _failure(sample: Sample, trace: Trace) -> str:
    """Why the sample is dropped, should no form of its trace fit."""
    gives_output = trace.ending == "returned" and _equal(trace.result, sample.output)
    return "over_budget" if gives_output or trace.ending == "too_long" else "untraceable"


def _equal(result: str, output: str) -> bool:
    try:
        return result == output or bool(ast.literal_eval(result) == ast.literal_eval(output))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return False
