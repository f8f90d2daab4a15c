"""The `few-shot` and `cot` prompts: instructions and solved examples, for evaluation only."""

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.assertion import DIRECTLY, GOALS, answer_start, tagged_answer, tagged_problem
from cruxtune.formats.protocol import PromptStyle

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


class FewShot(PromptStyle):
    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        solved = "".join(tagged_problem(one, task) + _answer(one, task) for one in EXAMPLES)
        message = f"{GOALS[task]} {DIRECTLY}\n\n{solved}{tagged_problem(sample, task)}"
        return message if self.chat else message + answer_start(sample, task)


class ChainOfThought(PromptStyle):
    max_new_tokens = 1024

    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        thought = f"[THOUGHT]\n{_THOUGHTS[task]}\n[/THOUGHT]\n"
        solved = tagged_problem(EXAMPLES[1], task) + thought + _answer(EXAMPLES[1], task)
        message = f"{GOALS[task]} {_STEP_BY_STEP}\n\n{solved}{tagged_problem(sample, task)}"
        return message if self.chat else message + "[THOUGHT]\n"


def _answer(sample: Sample, task: PredictionTask) -> str:
    return f"{tagged_answer(sample, task)}\n\n"
