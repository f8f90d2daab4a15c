"""Read the answer in a JSON field or a box, which may be Python source or the value itself."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.replies.json_object import Field, end_of_object, json_fields, opens_object
from cruxtune.formats.replies.lines import Reading, line_at, read_line, skip_markup
from cruxtune.programs.expressions import is_call_of, is_literal, parse_expression
from cruxtune.programs.syntax import parameters_of, parse

_ANSWER_KEYS = ("final_answer", "finalanswer", "answer", "assertion")
_ARGUMENT_KEYS = ("predicted_input", "input", "arguments", "args")
_OUTPUT_KEYS = ("predicted_output", "final_output", "output", "expected_output", "return_value")
_TASK_KEYS: dict[PredictionTask, tuple[str, ...]] = {
    "output": ("prediction", *_OUTPUT_KEYS, "result"),
    "input": ("prediction", "call", *_ARGUMENT_KEYS),
}
_TAGS = re.compile(r"\A\s*+(?:\[ANSWER\]|<answer>)|(?:\[/ANSWER\]|</answer>)\s*+\Z")
_PLACEHOLDER = re.compile(r"\.\.\.|\?+|\\[lc]?dots|<?(?:(?:your|the|final)[ _])*answer(?: here)?>?")


def read_json(text: str, sample: Sample, task: PredictionTask) -> tuple[int, Reading] | None:
    """Where the object ends, and the answer in its field."""
    fields = json_fields(text)
    if not fields or (task == "output" and _is_programs_data(fields.values(), sample)):
        return None
    for key in (*_ANSWER_KEYS, *_TASK_KEYS[task]):
        if (field := fields.get(key)) and (key in _ANSWER_KEYS or _is_whole_reply(text, field)):
            reading = _read_field(key, field.value, sample, task)
            return (end_of_object(text, field), reading) if reading else None
    return None


def read_box(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    if _PLACEHOLDER.fullmatch(text.lower()):
        return None
    # Mathematics has one equals sign.
    left, equals, right = text.partition(" = ")
    if equals and is_call_of(parse_expression(left), sample.function_name):
        text = f"{left} == {right}"
    # A dictionary's braces may double as the box's.
    merged = parse_expression(f"{{{text}}}")
    is_dictionary = isinstance(merged, ast.Dict) and is_literal(merged)
    return _read_text(f"{{{text}}}" if is_dictionary else text, sample, task)


def _is_programs_data(fields: Iterable[Field], sample: Sample) -> bool:
    """Whether every key is a string of the item's own. The object may still be the wrong value."""
    trees = filter(None, map(parse, (sample.code, sample.call, sample.output)))
    own = {n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)}
    return all(field.key[1:-1] in own for field in fields)


def _is_whole_reply(text: str, field: Field) -> bool:
    """Reasoning may list its variables as a dictionary, and `result` is often among them."""
    return field.key.startswith('"') and (opens_object(text) or text.rstrip("` \r\n")[-1:] == "}")


def _read_field(key: str, value: object, sample: Sample, task: PredictionTask) -> Reading | None:
    if key in _ARGUMENT_KEYS and f"{sample.function_name}(" not in str(value):
        return Reading(f"{sample.function_name}({_arguments(key, value, sample)})")
    return _read_text(value, sample, task) if isinstance(value, str) else Reading(repr(value))


def _read_text(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    """Python source if it has that form. Any other output is a string, given without quotes."""
    source = _TAGS.sub("", text)
    start = 0 if source.startswith("#") else skip_markup(source)
    line = line_at(source, start)
    reading = read_line(line, sample, task)
    if task == "input" or (reading and f"{sample.function_name}(" in line):
        return reading
    if not source[start:].removeprefix(line).strip("` \r\n") and _is_value(line):
        return Reading(line)
    with suppress(ValueError, RecursionError):
        return Reading(repr(json.loads(text)))  # Such as [true, null].
    return Reading(repr(text))


def _is_value(source: str) -> bool:
    """A literal, or what a value that has none is shown as, such as `Counter(...)` or `inf`."""
    match node := parse_expression(source):
        case ast.Tuple() if not source.startswith("("):
            return False
        case ast.List() | ast.Tuple() | ast.Dict() | ast.Call(ast.Name()):
            return is_literal(node) or any(isinstance(part, ast.Call) for part in ast.walk(node))
    return is_literal(node) or source in ("inf", "-inf", "nan")


def _arguments(key: str, value: object, sample: Sample) -> str:
    """An `input` field holds the arguments' source, a list or dictionary of them, or the only one.

    The key and the function's signature tell which, and never the item's own input.
    """
    source = repr(value)
    if isinstance(value, str):
        call = parse_expression(f"_({value})")
        if isinstance(call, ast.Call) and ast.Name not in map(type, call.args):
            source = value
    signature = parameters_of(sample.code, sample.function_name)
    positional = [*signature.posonlyargs, *signature.args]
    names = {parameter.arg for parameter in (*positional, *signature.kwonlyargs)}
    if isinstance(value, dict) and value and value.keys() <= names:
        return f"**{source}"
    is_list = key.startswith("arg") or len(positional) - len(signature.defaults) > 1
    match parse_expression(f"_({source})"):
        case ast.Call(args=[ast.List() | ast.Tuple()], keywords=[]) if is_list:
            return f"*{source}"
    return source
