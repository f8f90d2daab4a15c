"""The ways to ask for an answer: a bare assertion, examples, reasoning, a trace, or a template."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.errors import InputError, suggest
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.prompts import assertion_example, trace_prompt
from cruxtune.formats.template import read_template

CLOSING_TAG = "[/ANSWER]"

_GOALS: dict[PredictionTask, str] = {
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
_DIRECTLY = "Give the finished assertion between [ANSWER] and [/ANSWER], and nothing else."
_STEP_BY_STEP = (
    "First reason step by step between [THOUGHT] and [/THOUGHT]. Then give the finished assertion "
    "between [ANSWER] and [/ANSWER]."
)

EXAMPLES = (
    Sample(
        "doubled", "def f(sizes):\n    return [sizes[-1]] * 2 + sizes", "[4, 9]", "[9, 9, 4, 9]"
    ),
    Sample(
        "joined",
        "def f(town, mark):\n    head = town[:3].upper()\n    return head + mark + town[3:]",
        "'lisbon', '-'",
        "'LIS-bon'",
    ),
)
_THOUGHTS: dict[PredictionTask, str] = {
    "output": (
        "The call sets town to 'lisbon' and mark to '-'.\n"
        "town[:3] is 'lis', so head is 'LIS'.\n"
        "town[3:] is 'bon'.\n"
        "The function returns 'LIS' + '-' + 'bon', which is 'LIS-bon'."
    ),
    "input": (
        "The result is the first three letters of town in capitals, then mark, then the rest.\n"
        "'LIS-bon' opens with 'LIS', so town can open with 'lis'.\n"
        "That leaves '-bon', so let mark be '-' and the rest of town be 'bon'.\n"
        "Check: 'lisbon' and '-' give 'LIS' + '-' + 'bon', which is 'LIS-bon'."
    ),
}


@dataclass(frozen=True)
class PromptStyle:
    render: Callable[[Sample, PredictionTask], str]
    chat: bool = False
    """The prompt is a user's message, to which the model replies."""
    max_new_tokens: int = 128
    """Room for the answers that this style draws."""
    traced: bool = False
    """The reply is an execution trace, as training with `train.prompt=trace` teaches."""


def unfinished_assertion(sample: Sample, task: PredictionTask) -> str:
    """The assertion prompt without its code: the line whose rest is the answer."""
    return _assertion(sample, task).removeprefix(sample.code.rstrip()).lstrip()


def _assertion(sample: Sample, task: PredictionTask) -> str:
    return assertion_example(sample, task).prompt


def _problem(sample: Sample, task: PredictionTask) -> str:
    blank = " ??" if task == "output" else "(??)"
    return f"[PYTHON]\n{_assertion(sample, task)}{blank}\n[/PYTHON]\n"


def _opening(sample: Sample, task: PredictionTask) -> str:
    """The answer up to where the model takes over."""
    return "[ANSWER]\n" + unfinished_assertion(sample, task)


def _answer(sample: Sample, task: PredictionTask) -> str:
    return f"{_opening(sample, task)}{assertion_example(sample, task).answer}\n{CLOSING_TAG}\n\n"


def _zero_shot_message(sample: Sample, task: PredictionTask) -> str:
    return f"{_GOALS[task]} {_DIRECTLY}\n\n{_problem(sample, task)}"


def _few_shot_message(sample: Sample, task: PredictionTask) -> str:
    solved = "".join(_problem(example, task) + _answer(example, task) for example in EXAMPLES)
    return f"{_GOALS[task]} {_DIRECTLY}\n\n{solved}{_problem(sample, task)}"


def _few_shot(sample: Sample, task: PredictionTask) -> str:
    return _few_shot_message(sample, task) + _opening(sample, task)


def _cot_message(sample: Sample, task: PredictionTask) -> str:
    thought = f"[THOUGHT]\n{_THOUGHTS[task]}\n[/THOUGHT]\n"
    solved = _problem(EXAMPLES[1], task) + thought + _answer(EXAMPLES[1], task)
    return f"{_GOALS[task]} {_STEP_BY_STEP}\n\n{solved}{_problem(sample, task)}"


def _cot(sample: Sample, task: PredictionTask) -> str:
    return _cot_message(sample, task) + "[THOUGHT]\n"


ASSERTION = PromptStyle(_assertion)
TRACE = PromptStyle(trace_prompt, max_new_tokens=1024, traced=True)

# For each name, as text to continue and as a message. A reply repeats the call, so it is longer.
_STYLES = {
    "assertion": (ASSERTION, PromptStyle(_zero_shot_message, True, 256)),
    "few-shot": (PromptStyle(_few_shot), PromptStyle(_few_shot_message, True, 256)),
    "cot": (PromptStyle(_cot, False, 1024), PromptStyle(_cot_message, True, 1024)),
    # The message is the bare prompt, as in the chat file that `cruxtune examples` writes.
    "trace": (TRACE, PromptStyle(trace_prompt, True, 1024, traced=True)),
}


def prompt_style(name: str | Path, *, chat: bool = False) -> PromptStyle:
    """The style called `name`, or else that of the template file at that path."""
    if name in _STYLES:
        return _STYLES[str(name)][chat]
    path = Path(name)
    if not os.path.exists(path):  # noqa: PTH110 (Path's own raises on a name that is too long)
        raise InputError(
            f"The prompt '{name}' is neither built in nor a file. {suggest(str(name), _STYLES)}"
        )
    return PromptStyle(read_template(path), chat, 1024)
