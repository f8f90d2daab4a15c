"""Find the answer in a passage of free text: what stands between two tags, or a whole reply."""

import re
from collections.abc import Iterator

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.replies.boxed import last_box
from cruxtune.formats.replies.fields import read_box, read_json
from cruxtune.formats.replies.json_object import is_cut_off_object
from cruxtune.formats.replies.lines import (
    Reading,
    given_side,
    is_direct,
    is_placeholder,
    line_at,
    read_line,
    skip_markup,
    without_prose,
)
from cruxtune.programs.expressions import literal_value, parse_expression

MOST_PLACES = 64
"""Keeps the time spent on a degenerate text in proportion to its length."""

_IS = r"(?: value)?(?: is| will be| would be|\**:)[*:\s]*`?"
_ANSWER_IS = re.compile(rf"\banswer{_IS}", re.IGNORECASE)
_CONCLUSION: dict[PredictionTask, re.Pattern[str]] = {
    "input": re.compile(rf"\b(?:input|call){_IS}", re.IGNORECASE),
    "output": re.compile(rf"\b(?:output|result|return){_IS}|\breturns `?", re.IGNORECASE),
}
_AFTER_COLON = re.compile(r":[ \t\r]*\n[\r\n]*(?=\S)")


def read_passage(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    """The answer that `text` opens with, else the last that it states."""
    field = read_json(text, sample, task)
    opens_with_field = field and text.startswith(("{", "["), skip_markup(text))
    if not opens_with_field and (opening := opening_answer(text, sample, task)):
        return opening
    if not field and is_cut_off_object(text):
        return None  # All that it holds is reasoning.
    box = last_box(text)
    boxed = read_box(box.text, sample, task) if box else None
    found = list(assertions(text, sample, task))
    places = [(end, reading) for end, reading in found if is_on_topic(reading, sample)][-1:]
    # A box often repeats the assertion's string without its quotes.
    asserted = literal_value(parse_expression(places[0][1].answer)) if places else None
    is_answer = boxed and is_on_topic(boxed, sample) and is_direct(boxed.answer, sample, task)
    if box and boxed and is_answer and box.text != asserted:
        places.append((box.start, boxed))
    if places := [*places, field] if field else places:
        return max(places, key=lambda place: place[0])[1]
    first = read_line(line_at(text, skip_markup(text)), sample, task)
    opening = first if first and first.answer != given_side(sample, task) else None
    others = [opening, *(reading for _, reading in reversed(found))]
    if stated := next((r for r in others if r and not is_placeholder(r.answer, sample)), None):
        return stated
    return _stated_answer(text, sample, task) or boxed or next(filter(None, [*others, first]), None)


def opening_answer(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    first = read_line(line_at(text, skip_markup(text)), sample, task)
    direct = first and is_on_topic(first, sample) and is_direct(first.answer, sample, task)
    return first if direct else None


def is_on_topic(reading: Reading, sample: Sample) -> bool:
    return not reading.elsewhere and not is_placeholder(reading.answer, sample)


def assertions(text: str, sample: Sample, task: PredictionTask) -> Iterator[tuple[int, Reading]]:
    """The answer of each assertion or comparison, with where it ends."""
    call = rf"{re.escape(sample.function_name)}\("
    places = re.finditer(
        rf"\bassert\b|(?:^[ \t]*|`)(?={call}[^\n]{{0,2000}}==)", text, re.MULTILINE
    )
    end = 0
    for place in list(places)[-MOST_PLACES:]:
        start = place.start() if place[0] == "assert" else place.end()
        if start >= end:
            line = without_prose(line_at(text, start))
            if "==" in line and (reading := read_line(line, sample, task)):
                end = start + len(line)
                yield end, reading


def _stated_answer(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    """What follows "the answer is", else the last line, code block or line after a colon."""
    text = text.rstrip()
    last_line = text.rfind("\n") + 1
    cues = [*_CONCLUSION[task].finditer(text, last_line), *_ANSWER_IS.finditer(text)]
    lines = [without_prose(line_at(text, cue.end())) for cue in cues[-MOST_PLACES:][::-1]]
    blocks = ["```" + block for block in text.split("```")[1::2][-1:]]
    lines += (line_at(part, skip_markup(part)) for part in (text[last_line:], *blocks))
    colons = list(_AFTER_COLON.finditer(text))[-1:]
    lines += (line_at(text, colon.end()) for colon in colons)
    return next(filter(None, (read_line(line, sample, task) for line in lines)), None)
