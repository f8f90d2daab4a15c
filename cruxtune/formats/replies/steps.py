"""Find the reasoning that leads up to a reply's answer, without its tags."""

import re
from typing import NamedTuple

from cruxtune.formats.replies.markers import Markers, is_mentioned
from cruxtune.formats.replies.thoughts import THOUGHT_MARKERS, divide_at_thought

_ANSWER = Markers(r"(?i:\[answer\]|<answer>)")
_ANSWER_TAGS = Markers(r"(?i:\[/?answer\]|</?answer>)")
_LEAD_IN = re.compile(r"\s*|```\w*|-{3,}|\[/?PYTHON\]|#+ .*|\*\*[^*]*\*\*:?|(?:\S+ ){0,5}\S*:\**")
"""A line that only announces the answer."""


class Reasoning(NamedTuple):
    """Either may be empty."""

    thought: str
    """What a reasoning model thought before it replied."""
    reply: str
    """The steps in the reply itself."""


def find_reasoning(text: str, answer: str) -> Reasoning:
    """What follows the answer cannot have led to it, and is left out."""
    thought, reply = divide_at_thought(text, requested=False)
    steps, rest = divide_at_thought(reply, requested=True)
    if not (steps and answer in rest):
        steps = _before_answer(reply, answer)
    return Reasoning(without_tags(thought), without_tags(steps))


def without_tags(text: str) -> str:
    """A tag that a sentence talks about loses its brackets, so that it ends and opens nothing."""
    for markers in (THOUGHT_MARKERS, _ANSWER_TAGS):
        for tag in reversed(list(markers.find(text))):
            before, after = text[: tag.start()], text[tag.end() :]
            inside = before.rpartition("\n")[2].strip() and after.partition("\n")[0].strip()
            text = before + (tag[0].strip("[]<>|◁▷") if inside else "") + after
    return text.strip()


def _before_answer(reply: str, answer: str) -> str:
    tag = next((tag for tag in _ANSWER.find(reply) if not is_mentioned(tag)), None)
    lines = reply[: tag.start() if tag else None].split("\n")
    if not tag:
        # The answer is the first assertion that has it, or else the last line that does.
        places = [n for n, line in enumerate(lines) if answer in line and "??" not in line]
        del lines[next((n for n in places if "assert " in lines[n]), max(places, default=0)) :]
    while lines and _LEAD_IN.fullmatch(lines[-1].strip()):
        lines.pop()
    return "\n".join(lines)
