"""The `assertion` format: the function, and an assertion that the model finishes."""

from collections.abc import Sequence

from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.extraction import CLOSING_TAG, unfinished_assertion
from cruxtune.formats.protocol import ExampleFormat, Lengths, Rendered
from cruxtune.sandbox.pool import Sandbox

GOALS: dict[PredictionTask, str] = {
    "output": (
        "Each problem shows Python code and an assertion about one call. Work out what the call "
        "returns, even if the code looks mistaken, and put that value in place of ?? as a plain "
        "literal, with no calls or arithmetic left in it."
    ),
    "input": (
        "Each problem shows Python code and an assertion about one call. Find arguments for which "
        "the call returns the value shown, and put them in place of ??. Several may fit, and any "
        "one of them will do."
    ),
}
DIRECTLY = "Give the finished assertion between [ANSWER] and [/ANSWER], and nothing else."


class AssertionFormat(ExampleFormat):
    title = "bare answers"

    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        if self.chat:
            return f"{GOALS[task]} {DIRECTLY}\n\n{tagged_problem(sample, task)}"
        return assertion_example(sample, task).prompt

    def render(
        self,
        samples: Sequence[Sample],
        tasks: Sequence[PredictionTask],
        tokenizer: object,
        sandbox: Sandbox,
    ) -> list[Rendered]:
        return [Rendered({task: self._example(s, task) for task in tasks}) for s in samples]

    @property
    def lengths(self) -> Lengths:
        if self.chat:
            return Lengths(prompt=175, answer=37, shared=90)
        return Lengths(prompt=60, answer=12, shared=27)

    @property
    def reasoning_tokens(self) -> int:
        """A chat reply has tags, and repeats the side of the assertion that it was given."""
        return 128 if self.chat else 0

    def _example(self, sample: Sample, task: PredictionTask) -> Example:
        if self.chat:
            return Example(self.prompt(sample, task), tagged_answer(sample, task))
        return assertion_example(sample, task)


def assertion_example(sample: Sample, task: PredictionTask) -> Example:
    """`assert f(x) == y` for output prediction, `assert y == f(x)` for input prediction."""
    prompt = f"{sample.code.rstrip()}\n\n{unfinished_assertion(sample, task)}"
    return Example(prompt, f" {sample.output}" if task == "output" else f"({sample.input})")


def tagged_problem(sample: Sample, task: PredictionTask) -> str:
    """The assertion with `??` for its answer, as the prompts with instructions show it."""
    blank = " ??" if task == "output" else "(??)"
    return f"[PYTHON]\n{assertion_example(sample, task).prompt}{blank}\n[/PYTHON]\n"


def tagged_answer(sample: Sample, task: PredictionTask) -> str:
    """The reply that those prompts ask for."""
    return f"{answer_start(sample, task)}{assertion_example(sample, task).answer}\n{CLOSING_TAG}"


def answer_start(sample: Sample, task: PredictionTask) -> str:
    return "[ANSWER]\n" + unfinished_assertion(sample, task)
