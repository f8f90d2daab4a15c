"""Find the one answer in a model's text, by its place and never by whether it is right."""

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.programs.expressions import (
    end_of_line,
    is_call_of,
    is_literal,
    mask_strings,
    parse_expression,
    parse_statements,
    same_expression,
)

CLOSING_TAG = "[/ANSWER]"

_OPENING_TAG = re.compile(r"\[answer\]:?|<answer>", re.IGNORECASE)
_TAG = re.compile(r"\[/?answer\]|</?answer>", re.IGNORECASE)
_THOUGHT = re.compile(r"\[THOUGHT\]|<think>")
_LEADING_MARKUP = re.compile(r"(?:\s|```[a-zA-Z]\w*[ \t\r]*\n|`|\[PYTHON\]|#[^\n]*\n)*+")
_ASSERT = re.compile(r"assert\b\s*")
_IS = r"(?: value)?(?: is| will be| would be|\**:)[*:\s]*`?"
_ANSWER_IS = re.compile(rf"\banswer{_IS}", re.IGNORECASE)
_CONCLUSION: dict[PredictionTask, re.Pattern[str]] = {
    "input": re.compile(rf"\b(?:input|call){_IS}", re.IGNORECASE),
    "output": re.compile(rf"\b(?:output|result|return){_IS}|\breturns `?", re.IGNORECASE),
}
_AFTER_COLON = re.compile(r":[ \t\r]*\n[\r\n]*(?=\S)")
_PROSE = re.compile(r"\.(?:\s|\Z)|\*\*\.?\s*\Z|,? +(?P<word>[^\W\d]+)\b")

# Taken out of their parentheses, these would change the meaning of the leaderboard's assertion.
_LOOSER_THAN_EQUALS = ast.BoolOp | ast.Compare | ast.IfExp

_VALUES = ast.Constant | ast.Call | ast.List | ast.Dict | ast.Set

# These keep the time spent on a degenerate text in proportion to its length.
_MOST_PLACES = 64
_MOST_CUTS = 16


@dataclass(frozen=True, slots=True)
class _Reading:
    answer: str
    elsewhere: bool = False
    """It comes from an assertion about another input or output than the item's."""


def unfinished_assertion(sample: Sample, task: PredictionTask) -> str:
    """The line whose rest is the answer: `assert f(x) ==`, or `assert y == f`.

    It ends where tokenizers split anyway: before the space after `==`, and before the call's
    parenthesis, which would otherwise merge with the first argument's bracket or quote.
    """
    if task == "output":
        return f"assert {sample.call} =="
    return f"assert {sample.output} == {sample.function_name}"


def extract(
    text: str, sample: Sample, task: PredictionTask, *, continued: bool = False
) -> str | None:
    """The answer in `text`: a value for the output task, a whole call for the input task.

    With `continued`, the text goes on from an unfinished assertion, and only its first logical
    line counts. An answer that breaks the rules comes back whole, so that the rules can see it.
    """
    passages = [_continuation(text, sample, task)] if continued else _passages(text)
    for passage in passages:
        if reading := (_read if continued else _read_passage)(passage, sample, task):
            return reading.answer
    # The leaderboard fails a call that was cut off, but would drop an empty answer uncounted.
    line = _line_at(passages[0], _skip_markup(passages[0])).removeprefix("assert ")
    return line if task == "input" and line.startswith(f"{sample.function_name}(") else None


def _continuation(text: str, sample: Sample, task: PredictionTask) -> str:
    """The first logical line, less the part of it that the prompt gave."""
    line = _line_at(text.lstrip(), 0)
    match parse_statements(line):
        case [ast.Assert(msg=ast.Constant(str()) | ast.JoinedStr())]:
            return line  # Without its `assert`, the message would read as part of a tuple.
    return line.removeprefix(f"assert {_question(sample, task)} ==").lstrip()


def _passages(text: str) -> list[str]:
    """The parts of `text` that may hold the answer. The first that holds one decides."""
    bare = text.strip().removeprefix("assert ")
    if parse_expression(bare) and not _OPENING_TAG.match(bare):
        return [text]  # Any tag in it is inside a string.
    text = text.split("</think>", 1)[-1]
    if not _OPENING_TAG.match(text.lstrip()):  # Else a thought comes after the answer.
        text = text.split("[/THOUGHT]", 1)[-1]
    openings = list(_OPENING_TAG.finditer(text))[:_MOST_PLACES]
    tag = _TAG.search(text)
    if tag and "/" in tag[0]:
        return [_up_to_next_tag(text)]  # The prompt held the opening tag.
    if openings:
        return [_up_to_next_tag(text[opening.end() :]) for opening in openings]
    return _THOUGHT.split(text, maxsplit=1)[:1]  # A thought that was cut off states no answer.


def _up_to_next_tag(text: str) -> str:
    start = _skip_markup(text)
    line = _line_at(text, start)
    # A line that parses can only hold the tag inside a string.
    tag = _TAG.search(text, start + len(line) if parse_statements(line) else 0)
    return text[: tag.start()] if tag else text


def _read_passage(text: str, sample: Sample, task: PredictionTask) -> _Reading | None:
    """The answer that `text` opens with, else its last assertion, else its last stated answer."""
    first = _read(_line_at(text, _skip_markup(text)), sample, task)
    if first and not first.elsewhere and _is_direct(first.answer, sample, task):
        return first
    assertions = list(_assertions(text, sample, task))
    on_topic = [reading for reading in assertions if not reading.elsewhere]
    if on_topic:
        return on_topic[-1]
    if first and first.answer != _question(sample, task):
        return first
    return assertions[-1] if assertions else _stated_answer(text, sample, task) or first


def _question(sample: Sample, task: PredictionTask) -> str:
    """The side of the assertion that the model was given."""
    return sample.call if task == "output" else sample.output


def _is_direct(answer: str, sample: Sample, task: PredictionTask) -> bool:
    """Reasoning may open with the question's own call or value, which is not yet an answer."""
    return is_call_of(parse_expression(answer), sample.function_name) == (task == "input")


def _assertions(text: str, sample: Sample, task: PredictionTask) -> Iterator[_Reading]:
    call = rf"{re.escape(sample.function_name)}\("
    places = re.finditer(
        rf"\bassert\b|(?:^[ \t]*|`)(?={call}[^\n]{{0,2000}}==)", text, re.MULTILINE
    )
    end = 0
    for place in list(places)[-_MOST_PLACES:]:
        start = place.start() if place[0] == "assert" else place.end()
        if start >= end:
            line = _without_prose(_line_at(text, start))
            if "==" in line and (reading := _read(line, sample, task)):
                end = start + len(line)
                yield reading


def _stated_answer(text: str, sample: Sample, task: PredictionTask) -> _Reading | None:
    """What follows "the answer is", else the last line, code block or line after a colon."""
    text = text.rstrip()
    last_line = text.rfind("\n") + 1
    cues = [*_CONCLUSION[task].finditer(text, last_line), *_ANSWER_IS.finditer(text)]
    lines = [_without_prose(_line_at(text, cue.end())) for cue in cues[-_MOST_PLACES:][::-1]]
    blocks = ["```" + block for block in text.split("```")[1::2][-1:]]
    lines += (_line_at(part, _skip_markup(part)) for part in (text[last_line:], *blocks))
    colons = list(_AFTER_COLON.finditer(text))[-1:]
    lines += (_line_at(text, colon.end()) for colon in colons)
    return next(filter(None, (_read(line, sample, task) for line in lines)), None)


def _skip_markup(text: str) -> int:
    markup = _LEADING_MARKUP.match(text)
    return markup.end() if markup else 0


def _line_at(text: str, start: int) -> str:
    return text[start : end_of_line(text, start)].strip()


def _without_prose(line: str) -> str:
    """Drop the rest of a sentence that goes on after code. `or`, `if` and the like are code."""
    if parse_statements(line):
        return line
    for cut in list(_PROSE.finditer(mask_strings(line)))[:_MOST_CUTS]:
        code = line[: cut.start()]
        if not keyword.iskeyword(cut["word"] or "") and parse_statements(code):
            return code
    return line


def _read(line: str, sample: Sample, task: PredictionTask) -> _Reading | None:
    """The answer in one logical line: an assertion, a comparison or a bare expression."""
    asserted = _ASSERT.match(line)
    source = line[asserted.end() :] if asserted else line
    source = source.removesuffix(";").rstrip()
    node = parse_expression(source)
    if node is None:
        statements = parse_statements(source) or []
        several = len(statements) > 1 and isinstance(statements[0], ast.Expr)
        return _Reading(source) if several else None
    if _is_prose(node, sample):
        return None
    match node:
        case ast.Tuple([ast.Compare() as test, ast.Constant(str()) | ast.JoinedStr()]) if asserted:
            node = test  # The rest is the assertion's message.
        case ast.Tuple() if not _is_bracketed(source):
            return _Reading(f"({source})")  # Left bare, its tail would become such a message.
    return _answer_side(source, node, sample, task) or _Reading(source)


def _is_prose(node: ast.expr, sample: Sample) -> bool:
    """A few words can parse, as `Step-by-step` does, but they hold no value."""
    if any(isinstance(part, _VALUES) for part in ast.walk(node)):
        return False
    return not is_literal(node) and not same_expression(node, sample.output)


def _is_bracketed(source: str) -> bool:
    match parse_expression(f"[{source}]"):
        case ast.List([ast.Tuple()]):
            return not source.endswith(",")
    return False


def _answer_side(
    source: str, node: ast.expr, sample: Sample, task: PredictionTask
) -> _Reading | None:
    """Split `a == b`, provided that the side left behind is nothing but the question."""
    if not (isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Eq]):
        return None
    question = _question(sample, task)
    for given, answer in ((node.left, node.comparators[0]), (node.comparators[0], node.left)):
        exact = isinstance(given, ast.Name) or same_expression(given, question)
        alike = is_call_of(given, sample.function_name) if task == "output" else is_literal(given)
        if (exact or alike) and not isinstance(answer, _LOOSER_THAN_EQUALS):
            text = ast.get_source_segment(source, answer) or ""
            return _Reading(text if parse_expression(text) else f"({text})", elsewhere=not exact)
    return None
