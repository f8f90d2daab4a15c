"""The `fine-trace` format: a step for each operation, and for an input, wrong proposals first."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from cruxtune.core.statistics import Estimate
from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.protocol import Lengths, Rendered
from cruxtune.formats.question import Reply
from cruxtune.formats.trace.attempts import Attempt, wrong_attempts
from cruxtune.formats.trace.format import TraceFormat
from cruxtune.formats.trace.text import CALL, CONFIRMED, REFUTED, RETURN
from cruxtune.programs.expressions import parse_expression
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class FineTraceFormat(TraceFormat):
    title = "fine traces"
    fine = True
    lengths_by_budget: ClassVar[Mapping[int, Lengths]] = {
        128: Lengths(63, 94, 111),
        256: Lengths(71, 143, 160),
        512: Lengths(75, 177, 199),
        1024: Lengths(81, 198, 224),
    }

    def recognises(self, prompt: str, sample: Sample, task: PredictionTask) -> bool:
        """A training example's prompt may go on with wrong proposals."""
        return super().recognises(prompt, sample, task) or (
            task == "input" and f"{self.prompt(sample, task)}(" in prompt and prompt.endswith(")")
        )

    def extract(
        self, reply: str, sample: Sample, task: PredictionTask, *, continued: bool
    ) -> str | None:
        return super().extract(_without_half_a_call(reply), sample, task, continued=continued)

    def measure(
        self, replies: Mapping[Sample, Sequence[Reply]], task: PredictionTask, **options: Any
    ) -> dict[str, Estimate]:
        trimmed = {
            sample: [replace(reply, text=_without_half_a_call(reply.text)) for reply in said]
            for sample, said in replies.items()
        }
        return super().measure(trimmed, task, **options)

    def render(
        self,
        samples: Sequence[Sample],
        tasks: Sequence[PredictionTask],
        tokenizer: "PreTrainedTokenizerBase | None",
        sandbox: Sandbox,
    ) -> list[Rendered]:
        """An input's example has as many of its wrong attempts as fit into the budget too."""
        assert tokenizer is not None
        rendered = super().render(samples, tasks, tokenizer, sandbox)
        asked = {i: samples[i] for i, one in enumerate(rendered) if "input" in one.examples}
        forms = {
            index: _retries(samples[index], rendered[index].examples["input"], attempts)
            for index, attempts in wrong_attempts(asked, sandbox).items()
        }
        for index, example in self.first_within_budget(forms, tokenizer).items():
            examples = {**rendered[index].examples, "input": example}
            rendered[index] = replace(rendered[index], examples=examples)
        return rendered


def _without_half_a_call(reply: str) -> str:
    """A retry that the token limit cut short leaves the proposal before it standing."""
    earlier, _, last = reply.rpartition("\n")
    whole = isinstance(parse_expression(last.removeprefix(CALL)), ast.Call)
    return earlier if earlier.endswith(f"\n{REFUTED}") and not whole else reply


def _retries(
    sample: Sample, right: Example, attempts: Sequence[Attempt]
) -> Iterator[tuple[str, Example]]:
    """`right` after ever fewer wrong attempts, each with all but the text of its answer.

    The prompt reaches to the end of the last wrong proposal. So the loss teaches the model to
    trace a wrong proposal and to try again, but never to make one.
    """
    again = f"\n{CALL}{sample.function_name}"
    ending = f"\n{RETURN}{sample.output}\n{CONFIRMED}"
    steps = "\n" + right.answer.removesuffix(ending).partition("\n")[2]
    for count in range(len(attempts), 0, -1):
        *earlier, last = attempts[:count]
        given = "".join([proposal + trace + again for proposal, trace in earlier]) + last.proposal
        taught = last.trace + again
        yield given + taught + steps, Example(right.prompt + given, taught + right.answer, given)
