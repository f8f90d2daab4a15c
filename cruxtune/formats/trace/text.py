"""The text of a trace example: the numbered code, a line for each step, and the result."""

import ast
import re
from collections.abc import Iterable

from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.programs.tracing.steps import Step

CALL, RETURN, CONFIRMED, REFUTED = "call ", "return ", "ok", "no"
"""What opens a trace, what gives its result, and what says whether this is the wanted one."""
TRACE_STOP = "\n\n"

_LINE_BREAK = re.compile(r"\r\n?|\n")
"""Python's own: `str.splitlines` knows more, and would misnumber the lines."""


def trace_prompt(sample: Sample, task: PredictionTask) -> str:
    """The code with its lines numbered, and the call to trace or the result to find one for."""
    lines = enumerate(_LINE_BREAK.split(sample.code.rstrip()), start=1)
    code = "\n".join(f"{number} {line}" for number, line in lines)
    if task == "output":
        return f"{code}\n\n{CALL}{sample.call}"
    return f"{code}\n\nwant {sample.output}\n{CALL}{sample.function_name}"


def trace_example(sample: Sample, task: PredictionTask, steps: Iterable[Step]) -> Example:
    """The steps, then the result. An input is proposed before any step can give it away."""
    traced = f"{steps_text(steps)}\n{RETURN}{sample.output}"
    answer = traced if task == "output" else f"{proposal(sample)}{traced}\n{CONFIRMED}"
    return Example(trace_prompt(sample, task), answer)


def steps_text(steps: Iterable[Step]) -> str:
    return "".join([f"\n{step_line(step)}" for step in steps])


def step_line(step: Step) -> str:
    changes = "".join([f" {name}={value}" for name, value in step.changes.items()])
    return step.head + step.outcome + changes


def proposal(sample: Sample) -> str:
    """On one line, since the next is the first step."""
    if not _LINE_BREAK.search(sample.input):
        return f"({sample.input})"
    return ast.unparse(ast.parse(f"f({sample.input})")).removeprefix("f")
