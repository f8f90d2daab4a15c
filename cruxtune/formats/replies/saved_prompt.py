"""Find where an item's question stands in a text that was saved with its prompt."""

import re
from typing import NamedTuple

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.replies.lines import given_side
from cruxtune.programs.expressions import end_of_line, mask_strings

_ASSERTION_WITH_BLANK = re.compile(r"^[ \t]*+assert (?=[^\n]*\?\?)", re.MULTILINE)
_BLANK = re.compile(r"\(\?\?+\)|== *+\?\?+")
_DEFINITION = re.compile(r"^[ \t]*+(?:\[PYTHON\] ?)?def \w+\(", re.MULTILINE)
_MOST_PROBLEMS = 256


class ShownQuestion(NamedTuple):
    start: int
    """Where the item's code, or else its assertion, begins."""
    end: int
    like_a_prompt: bool
    """It has a blank to fill in, follows solved examples, or opens the text."""


def find_question(text: str, sample: Sample, task: PredictionTask) -> ShownQuestion | None:
    """The item's code with the `??` assertion after it, or else either of the two.

    A solved example may share the item's call or output, or even its code.
    """
    code, given = sample.code.strip().replace("\r\n", "\n"), given_side(sample, task)
    with_code, without_code, previous = [], [], 0
    for start, end in _blanks(text):
        at, fits = _find_code(text, code, previous, start), given in text[start:end]
        if at >= 0 and fits:
            return ShownQuestion(at, end, True)
        if at >= 0:
            with_code.append(ShownQuestion(at, end, True))
        elif fits and previous:
            without_code.append(ShownQuestion(start, end, True))
        previous = end
    if with_code:
        return with_code[0]
    if (at := _find_code(text, code, 0, len(text))) >= 0:
        like_a_prompt = not text[:at].strip() or _DEFINITION.search(text, 0, at) is not None
        return ShownQuestion(at, at + len(code), like_a_prompt)
    return without_code[-1] if without_code else None


def before_any_problem(text: str) -> str:
    """A prompt has only instructions there, where a reply may have its answer."""
    return _DEFINITION.split(text, maxsplit=1)[0]


def _blanks(text: str) -> list[tuple[int, int]]:
    """The start and the end of each assertion that has `??` for its answer."""
    spans = []
    for place in list(_ASSERTION_WITH_BLANK.finditer(text))[:_MOST_PROBLEMS]:
        start = place.start()
        line = text[start:].partition("\n")[0]
        if blank := _BLANK.search(mask_strings(line)):
            # A completion may go on straight after `== ??`.
            spans.append((start, start + (end_of_line(line) if "(" in blank[0] else blank.end())))
    return spans


def _find_code(text: str, code: str, start: int, end: int) -> int:
    """As whole lines, since an example's code may only begin like the item's."""
    endings = ("\n", " \n", "`", "[/", "<|")
    places = (text.find(code + ending, start, end) for ending in endings)
    return min((place for place in places if place >= 0), default=-1)
