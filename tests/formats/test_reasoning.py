"""The reasoning is found in the shapes that teachers give it, and is read back as it is trained."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import example_format
from cruxtune.formats.reasoning import Solution, with_solutions
from cruxtune.formats.replies.steps import find_reasoning, without_tags

SAMPLE = Sample("double", "def f(n):\n    return abs(n) * 2", "21", "42")
STEPS = "n is 21.\nTwice that is 42."
ANSWER = "[ANSWER]\nassert f(21) == 42\n[/ANSWER]"
MODES = [{}, {"chat": True}, {"chat": True, "thinking": True}]


@pytest.mark.parametrize(
    ("text", "thought", "reply"),
    [
        (f"[THOUGHT]\n{STEPS}\n[/THOUGHT]\n{ANSWER}", "", STEPS),
        (f"{STEPS}\n[/THOUGHT]\n[ANSWER]\nassert f(21) == 42\n", "", STEPS),
        (f"[THOUGHT]\n{STEPS}\n{ANSWER}", "", STEPS),
        (f"{STEPS}\n\n### Final answer\n{ANSWER}\nI hope that helps.", "", STEPS),
        (f"{STEPS}\n\nSo the assertion is:\n```python\nassert f(21) == 42\n```", "", STEPS),
        (f"<think>\nHm, 21.\n</think>\n\n[THOUGHT]{STEPS}[/THOUGHT]{ANSWER}", "Hm, 21.", STEPS),
        (f"{STEPS}\n</think>\n\n{ANSWER}", STEPS, ""),
        (f"analysis{STEPS}assistantfinal{ANSWER}", STEPS, ""),
        (f"<think>I will use [ANSWER] tags.</think>{ANSWER}", "I will use ANSWER tags.", ""),
        (f"s is '[ANSWER]' here.\n{ANSWER}", "", "s is '[ANSWER]' here."),
        (f"Here is the finished assertion:\n{ANSWER}", "", ""),
        (f"{ANSWER}\n[THOUGHT]\n{STEPS}\n[/THOUGHT]", "", ""),
        ("assert f(21) == 42", "", ""),
        (f"assert f(21) == 42\n\nExplanation:\n{STEPS}", "", ""),
    ],
)
def test_only_what_leads_up_to_the_answer_is_reasoning(text, thought, reply):
    assert find_reasoning(text, "42") == (thought, reply)


def render(reasoning, sample=SAMPLE, **mode):
    solutions = {"input": Solution(reasoning, "f(-21)"), "output": Solution(reasoning, "42")}
    chosen = example_format("reasoning", TrainConfig(**mode))
    (rendered,) = chosen.render([with_solutions(sample, solutions)], list(solutions), None, None)
    return chosen, rendered


PIECES = ["[ANSWER]", "[/ANSWER]", "[THOUGHT]", "[/THOUGHT]", "<think>", "</think>", "\n", " "]
PIECES += ["assert f(21) == 7", "assert 42 == f(0)", "so", "it's", "```"]


@pytest.mark.parametrize("mode", MODES)
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_no_draft_or_tag_in_the_reasoning_is_scored_in_place_of_the_answer(mode, pieces):
    chosen, rendered = render(without_tags(f"First, {' '.join(pieces)}"), **mode)
    for task, answer in (("input", "f(-21)"), ("output", "42")):
        example, question = rendered.examples[task], chosen.ask(SAMPLE, task)
        assert (question.prompt, question.answer(example.answer)) == (example.prompt, answer)


def test_reasoning_with_the_stop_string_in_a_value_is_dropped_and_counted():
    _, rendered = render("s is '[/ANSWER]'.")
    assert (rendered.examples, rendered.dropped) == ({}, ["unreadable", "unreadable"])


@pytest.mark.parametrize("mode", MODES)
def test_the_question_does_not_show_its_answer(mode):
    chosen, _ = render(STEPS, **mode)
    assert "42" not in chosen.prompt(SAMPLE, "output")
    assert "21" not in chosen.prompt(SAMPLE, "input")
