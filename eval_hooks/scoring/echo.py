"""The echo floor: what a model scores by copying part of the question."""

import ast
from collections.abc import Sequence

from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.predictions import score_generations
from cruxtune.programs.expressions import parse_expression
from cruxtune.sandbox.pool import Sandbox


def echo_answer(sample: Sample, task: PredictionTask) -> str:
    """The first argument as the output, or the output as the only argument."""
    if task == "input":
        return f"{sample.function_name}({sample.output})"
    match parse_expression(sample.call):
        case ast.Call(args=[first, *_]) | ast.Call(keywords=[ast.keyword(value=first), *_]):
            return ast.unparse(first)
    return ""


def echo_floor(samples: Sequence[Sample], task: PredictionTask, sandbox: Sandbox) -> Estimate:
    """The strict pass@1 of `echo_answer`, in percent."""
    echoes = {sample.id: [echo_answer(sample, task)] for sample in samples}
    return score_generations(echoes, samples, task, sandbox=sandbox).estimates()["pass@1"]
