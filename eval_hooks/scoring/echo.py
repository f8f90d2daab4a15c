"""The echo floor: what a model scores by copying part of the question."""

import ast

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.programs.expressions import parse_expression


def echo_answer(sample: Sample, task: PredictionTask) -> str:
    """The first argument as the output, or the output as the only argument."""
    if task == "input":
        return f"{sample.function_name}({sample.output})"
    match parse_expression(sample.call):
        case ast.Call(args=[first, *_]) | ast.Call(keywords=[ast.keyword(value=first), *_]):
            return ast.unparse(first)
    return ""
