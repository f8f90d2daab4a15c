"""Find the one answer in a model's text, by its place and never by whether it is right."""

import ast
import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.replies.lines import Reading, given_side, line_at, read_line, skip_markup
from cruxtune.formats.replies.markers import Markers, is_mentioned
from cruxtune.formats.replies.passages import (
    MOST_PLACES,
    assertions,
    is_on_topic,
    opening_answer,
    read_passage,
)
from cruxtune.formats.replies.saved_prompt import before_any_problem, find_question
from cruxtune.formats.replies.thoughts import THOUGHT_MARKERS, ends_in_thought, without_thoughts
from cruxtune.formats.replies.turns import assistant_turn
from cruxtune.programs.expressions import mask_strings, parse_expression, parse_statements

CLOSING_TAG = "[/ANSWER]"

_OPENING = r"(?i:\[answer\]:?|<answer>)(?:\*\*)?|<\|begin_of_box\|>"
_TAGS = Markers(rf"(?P<opening>{_OPENING})|(?i:\[/answer\]|</answer>)|<\|end_of_box\|>")
_CODE = re.compile(r"""assert |\w+\(|[-\d'"(\[{]""")
_BLANK = re.compile(r"\?\?|\.\.\.|…|___|[<\[{][a-z][\w ]*+[>\]}]|[=(] ?[a-z_]+\b(?![('])")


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
    if continued:
        passage = _continuation(text, sample, task)
        reading = read_line(passage, sample, task)
    elif _is_bare(text):
        passage, reading = text, read_passage(text, sample, task)
    else:
        reply = without_thoughts(_without_prompt(text, sample, task))
        passage, reading = _read_reply(reply, sample, task)
    if reading:
        return reading.answer
    # The leaderboard fails a call that was cut off, but would drop an empty answer uncounted.
    line = line_at(passage, skip_markup(passage)).removeprefix("assert ")
    return line if task == "input" and line.startswith(f"{sample.function_name}(") else None


def _continuation(text: str, sample: Sample, task: PredictionTask) -> str:
    """The first logical line, less the part of it that the prompt gave."""
    line = line_at(text.lstrip(), 0)
    match parse_statements(line):
        case [ast.Assert(msg=ast.Constant(str()) | ast.JoinedStr())]:
            return line  # Without its `assert`, the message would read as part of a tuple.
    return line.removeprefix(f"assert {given_side(sample, task)} ==").lstrip()


def _is_bare(text: str) -> bool:
    """Whether `text` is one expression, so that any tag in it is inside a string."""
    bare = text.strip().removeprefix("assert ")
    return bool(parse_expression(bare)) and not (_TAGS.opens(bare) or THOUGHT_MARKERS.opens(bare))


def _without_prompt(text: str, sample: Sample, task: PredictionTask) -> str:
    text = text.replace("\r\n", "\n")
    # A reply may quote its question too: after its answer, or inside a thought.
    question = find_question(text, sample, task)
    if not question or _holds_answer(text[: question.start], sample, task):
        return assistant_turn(text)
    if (turn := assistant_turn(text, question.start)) != text:
        question = find_question(turn, sample, task)
    if not question or not question.like_a_prompt:
        return turn
    before = turn[: question.start]
    is_reply = ends_in_thought(before) or _holds_answer(before, sample, task)
    return turn if is_reply else turn[question.end :]


def _holds_answer(before_question: str, sample: Sample, task: PredictionTask) -> bool:
    head = before_any_problem(before_question)
    return bool(
        _TAGS.opens(head)
        or opening_answer(head, sample, task)
        or any(is_on_topic(reading, sample) for _, reading in assertions(head, sample, task))
    )


def _read_reply(text: str, sample: Sample, task: PredictionTask) -> tuple[str, Reading | None]:
    """The passage that decides, and its answer: the first in tags, else that of the whole text."""
    blocks = []
    for block, reading in _tagged(text, sample, task):
        if reading and is_on_topic(reading, sample):
            return block, reading
        blocks.append((block, reading))
    # A failed attempt is the answer, or a draft from the reasoning would take its place.
    if attempts := [pair for pair in blocks if _is_attempt(pair[0])]:
        return next((pair for pair in attempts if pair[1]), attempts[0])
    if reading := read_passage(text, sample, task):
        return text, reading
    return next((pair for pair in blocks if pair[1]), blocks[0] if blocks else (text, None))


def _tagged(
    text: str, sample: Sample, task: PredictionTask
) -> Iterator[tuple[str, Reading | None]]:
    """Each block between answer tags, with its answer. Either of its tags may be missing."""
    tags = list(islice(_TAGS.find(text), 2 * MOST_PLACES))
    if tags and not tags[0]["opening"] and not (tags[1:] and is_mentioned(tags[0])):
        block = text[: tags[0].start()]  # The prompt held the opening tag.
        yield block, read_passage(block, sample, task)
    for tag, following in zip_longest(tags, tags[1:]):
        if tag["opening"]:
            block = text[tag.end() : following.start() if following else None]
            # A tag that is only mentioned may stand ahead of drafts.
            mentioned = following and (following["opening"] or is_mentioned(tag))
            yield block, (opening_answer if mentioned else read_passage)(block, sample, task)


def _is_attempt(block: str) -> bool:
    """Whether the block opens with code, and not with prose or a placeholder."""
    line = line_at(block, skip_markup(block))
    return bool(_CODE.match(line)) and not _BLANK.search(mask_strings(line))
