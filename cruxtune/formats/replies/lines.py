"""Read the answer in one line of a reply: an assertion, a comparison or a bare expression."""

import ast
import keyword
import re
from dataclasses import dataclass
from functools import lru_cache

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

_LEADING_MARKUP = re.compile(
    r"(?:[\s\ufeff]|```[a-zA-Z]\w*[ \t\r]*\n|`|\[/?PYTHON\]|<\|\w+\|>|#[^\n]*\n"
    r"|<(?i:output|result|solution|final_answer)>)*+"
)
_ASSERT = re.compile(r"assert\b\s*")
_PROSE = re.compile(r"\.(?:\s|\Z)|\*\*\.?\s*\Z|,? +(?P<word>[^\W\d]+)\b")

# Taken out of their parentheses, these would change the meaning of the leaderboard's assertion.
_LOOSER_THAN_EQUALS = ast.BoolOp | ast.Compare | ast.IfExp

_VALUES = ast.Constant | ast.Call | ast.List | ast.Dict | ast.Set

_MOST_CUTS = 16


@dataclass(frozen=True, slots=True)
class Reading:
    answer: str
    elsewhere: bool = False
    """It comes from an assertion about another input or output than the item's."""


@lru_cache(maxsize=256)  # A line is met again, as the first of a passage and as an assertion.
def read_line(line: str, sample: Sample, task: PredictionTask) -> Reading | None:
    """The answer in one logical line: an assertion, a comparison or a bare expression."""
    asserted = _ASSERT.match(line)
    source = line[asserted.end() :] if asserted else line
    source = source.removesuffix(";").rstrip()
    node = parse_expression(source)
    if node is None:
        statements = parse_statements(source) or []
        several = len(statements) > 1 and isinstance(statements[0], ast.Expr)
        return Reading(source) if several else None
    if _is_prose(node, sample):
        return None
    match node:
        case ast.Tuple([ast.Compare() as test, ast.Constant(str()) | ast.JoinedStr()]) if asserted:
            node = test  # The rest is the assertion's message.
        case ast.Tuple() if not _is_bracketed(source):
            return Reading(f"({source})")  # Left bare, its tail would become such a message.
    return _answer_side(source, node, sample, task) or Reading(source)


def given_side(sample: Sample, task: PredictionTask) -> str:
    """The side of the assertion that the model was given."""
    return sample.call if task == "output" else sample.output


def is_direct(answer: str, sample: Sample, task: PredictionTask) -> bool:
    """Reasoning may open with the question's own call or value, which is not yet an answer."""
    return is_call_of(parse_expression(answer), sample.function_name) == (task == "input")


def is_placeholder(answer: str, sample: Sample) -> bool:
    """Such as `...`, `{output}` or `f(x)`, which show the form of an answer and state none."""

    def is_blank(node: ast.expr) -> bool:
        match node:
            case ast.Name(name) | ast.Set([ast.Name(name)]) | ast.List([ast.Name(name)]):
                return name not in ("inf", "nan", *re.findall(r"\w+", mask_strings(sample.input)))
        return isinstance(node, ast.Constant) and node.value is ...

    node = parse_expression(answer)
    if is_call_of(node, sample.function_name):
        return any(map(is_blank, node.args))
    return node is not None and is_blank(node)


def skip_markup(text: str) -> int:
    markup = _LEADING_MARKUP.match(text)
    return markup.end() if markup else 0


def line_at(text: str, start: int) -> str:
    return text[start : end_of_line(text, start)].strip()


def without_prose(line: str) -> str:
    """Drop the rest of a sentence that goes on after code. `or`, `if` and the like are code."""
    if parse_statements(line):
        return line
    for cut in list(_PROSE.finditer(mask_strings(line)))[:_MOST_CUTS]:
        code = line[: cut.start()]
        if not keyword.iskeyword(cut["word"] or "") and parse_statements(code):
            return code
    return line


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
) -> Reading | None:
    """Split `a == b`, provided that the side left behind is nothing but the question."""
    if not (isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Eq]):
        return None
    question = given_side(sample, task)
    for given, answer in ((node.left, node.comparators[0]), (node.comparators[0], node.left)):
        exact = isinstance(given, ast.Name) or same_expression(given, question)
        alike = is_call_of(given, sample.function_name) if task == "output" else is_literal(given)
        if (exact or alike) and not isinstance(answer, _LOOSER_THAN_EQUALS):
            text = ast.get_source_segment(source, answer) or ""
            return Reading(text if parse_expression(text) else f"({text})", elsewhere=not exact)
    return None
