"""The `reasoning` format: a teacher's steps in words, and then its answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.assertion import GOALS, answer_start, tagged_answer, tagged_problem
from cruxtune.formats.extraction import CLOSING_TAG
from cruxtune.formats.protocol import DropReason, ExampleFormat, Lengths, Rendered
from cruxtune.inference.tokens import encode_continuations
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

SOLUTIONS = "teacher_solutions"
"""The field of a sample that holds a `Solution` for each task that the teacher got right."""
REASONING_TOKENS = 250
"""What `plan` takes a teacher's reasoning to be. It is a guess: teachers differ tenfold."""

_STEP_BY_STEP = (
    "Reason step by step. Then give the finished assertion between [ANSWER] and [/ANSWER]."
)


class Solution(NamedTuple):
    reasoning: str
    answer: str
    """The sample's output, or the call that the teacher found."""


class ReasoningFormat(ExampleFormat):
    title = "step-by-step answers"
    drops_examples = True

    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        problem = tagged_problem(sample, task)
        return (
            f"{GOALS[task]} {_STEP_BY_STEP}\n\n{problem}" if self.chat else f"{problem}[THOUGHT]\n"
        )

    def render(
        self,
        samples: Sequence[Sample],
        tasks: Sequence[PredictionTask],
        tokenizer: "PreTrainedTokenizerBase | None",
        sandbox: Sandbox,
    ) -> list[Rendered]:
        """Without a tokenizer, no reasoning is too long."""
        solved = [dict(_solutions(sample, tasks)) for sample in samples]
        texts = [solution.reasoning for each in solved for solution in each.values()]
        tokens = encode_continuations(tokenizer, texts) if tokenizer else [[]] * len(texts)
        lengths, rendered = map(len, tokens), []
        for sample, solutions in zip(samples, solved, strict=True):
            examples, dropped = {}, []
            for task, solution in solutions.items():
                example = self._example(sample, task, solution)
                if next(lengths) > self.train.reasoning_tokens:
                    dropped.append("over_budget")
                elif self._read_back(example, sample, task) != solution.answer:
                    dropped.append("unreadable")
                else:
                    examples[task] = example
            status = "whole" if examples else next(iter(dropped), "unsolved")
            rendered.append(Rendered(examples, status, dropped))
        return rendered

    def _example(self, sample: Sample, task: PredictionTask, solution: Solution) -> Example:
        answer = tagged_answer(sample, task)
        if task == "input":
            start = answer_start(sample, task).removesuffix(sample.function_name)
            answer = f"{start}{solution.answer}\n{CLOSING_TAG}"
        if self.train.thinking:
            thought = f"<think>\n{solution.reasoning}\n</think>\n\n"
        else:
            thought = "[THOUGHT]\n" * self.chat + f"{solution.reasoning}\n[/THOUGHT]\n"
        return Example(self.prompt(sample, task), thought + answer)

    def _read_back(self, example: Example, sample: Sample, task: PredictionTask) -> str:
        """What evaluation would score if the model wrote this very example."""
        question = self.ask(sample, task)
        written = example.answer.partition(question.stop[0])[0] if question.stop else example.answer
        return question.reply(written).answer

    @property
    def lengths(self) -> Lengths:
        answer = min(REASONING_TOKENS, self.train.reasoning_tokens) + 45
        prompt, shared = (180, 55) if self.chat else (75, 25)
        return Lengths(prompt, answer, shared + answer)

    @property
    def reasoning_tokens(self) -> int:
        """A reply also has tags, and repeats the side of the assertion that it was given."""
        return self.train.reasoning_tokens + 128

    @property
    def max_new_tokens(self) -> int:
        return self.reasoning_tokens + 128

    @property
    def drop_reasons(self) -> Mapping[str, DropReason]:
        budget = self.train.reasoning_tokens
        return {
            "over_budget": DropReason(
                "its reasoning is over the budget of tokens",
                f"reasoning longer than train.reasoning_tokens={budget} tokens",
            ),
            "unreadable": DropReason(
                "its reasoning holds text that would hide its answer",
                "reasoning with text that would hide the answer",
            ),
            "unsolved": DropReason("it has no reasoning by a teacher", "having no reasoning"),
        }

    def summary(self, statuses: Mapping[str, int]) -> dict[str, object]:
        return {"reasoning": {name: statuses.get(name, 0) for name in self.drop_reasons}}


def with_solutions(sample: Sample, solutions: Mapping[PredictionTask, Solution]) -> Sample:
    stored = {task: solution._asdict() for task, solution in solutions.items()}
    return replace(sample, extra={**sample.extra, SOLUTIONS: stored})


def _solutions(
    sample: Sample, tasks: Sequence[PredictionTask]
) -> Iterator[tuple[PredictionTask, Solution]]:
    stored = sample.extra.get(SOLUTIONS)
    for task in tasks:
        match isinstance(stored, dict) and stored.get(task):
            case {"reasoning": str(reasoning), "answer": str(answer)}:
                yield task, Solution(reasoning, answer)
