"""Read the answer in a JSON field or a box, which may be Python source or the value itself."""

import ast
import json
import re
from contextlib import suppress

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.replies.json_object import json_fields
from cruxtune.formats.replies.lines import Reading, line_at, read_line, skip_markup
from cruxtune.programs.expressions import is_literal, literal_value, parse_expression

_ANSWER_KEYS = ("final_answer", "finalanswer", "answer", "assertion")
_TASK_KEYS: dict[PredictionTask, tuple[str, ...]] = {
    "output": ("predicted_output", "prediction", "output", "result"),
    "input": ("predicted_input", "prediction", "call", "input"),
}
_TAGS = re.compile(r"\A\s*+(?:\[ANSWER\]|<answer>)|(?:\[/ANSWER\]|</answer>)\s*+\Z")
_PLACEHOLDER = re.compile(r"\.\.\.|\?+|\\[lc]?dots|<?(?:(?:your|the|final)[ _])*answer(?: here)?>?")


def read_json(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    """The answer field, unless the object is itself a dictionary of the kind that is asked for."""
    if not (fields := json_fields(text)):
        return None
    own = literal_value(parse_expression(sample.output))
    if isinstance(own, dict) and fields.keys() <= {str(key).lower() for key in own}:
        return None
    # Reasoning may list its variables as an object, and `result` is often among them.
    last_line = text.rstrip("` \r\n").rpartition("\n")[2]
    is_last = last_line.endswith("}") and not re.search(r"==|\\boxed", last_line.partition("{")[0])
    keys = (*_ANSWER_KEYS, *(_TASK_KEYS[task] if is_last else ()))
    if (key := next((key for key in keys if key in fields), None)) is None:
        return None
    value = fields[key]
    if key.endswith("input") and f"{sample.function_name}(" not in str(value):
        return Reading(f"{sample.function_name}({_arguments(value, sample)})")
    return _read_text(value, sample, task) if isinstance(value, str) else Reading(repr(value))


def read_box(text: str, sample: Sample, task: PredictionTask) -> Reading | None:
    if _PLACEHOLDER.fullmatch(text.lower()):
        return None
    # A dictionary's braces may double as the box's.
    merged = parse_expression(f"{{{text}}}")
    is_dictionary = isinstance(merged, ast.Dict) and is_literal(merged)
    return _read_text(f"{{{text}}}" if is_dictionary else text, sample, task)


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


def _arguments(value: object, sample: Sample) -> str:
    """An `input` field holds the arguments' source, the arguments by name, or the only one."""
    if isinstance(value, str):
        call = parse_expression(f"_({value})")
        is_source = isinstance(call, ast.Call) and ast.Name not in map(type, call.args)
        return value if is_source else repr(value)
    signature = sample.code.partition(f"def {sample.function_name}(")[2].partition("\n")[0]
    by_name = isinstance(value, dict) and value and value.keys() <= {*re.findall(r"\w+", signature)}
    return f"**{value!r}" if by_name else repr(value)
