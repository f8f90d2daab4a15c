"""The echo floor: the most that a model scores by always copying the question in one way."""

import ast
from collections.abc import Mapping, Sequence

from cruxtune.core.statistics import Estimate, estimate_mean
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.rules import strict_ruling
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.programs.syntax import parameters_of, parse_arguments
from cruxtune.sandbox.pool import Sandbox

FLOOR = "echo_floor"
ECHOES: Mapping[PredictionTask, Mapping[str, str]] = {
    "output": {
        "echo_first": "the first argument",
        "echo_last": "the last argument",
        "echo_longest": "the longest argument",
        "echo_tuple": "all arguments as a tuple",
    },
    "input": {
        "echo_required": "the output for every required parameter",
        "echo_every": "the output for every parameter",
        "echo_unpacked": "the output's items as the arguments",
    },
}
"""Each way of copying, by the name of its metric. None reads the function's body."""


def echo_answers(sample: Sample, task: PredictionTask) -> dict[str, str]:
    """The answer of each way of copying, which is empty where there is nothing to copy."""
    answers = _outputs(sample) if task == "output" else _inputs(sample)
    return dict(zip(ECHOES[task], answers, strict=True))


def echo_scores(
    samples: Sequence[Sample], task: PredictionTask, sandbox: Sandbox
) -> dict[str, Estimate]:
    """The strict pass@1 of each way of copying, and under `FLOOR` the highest of them."""
    answers = [echo_answers(sample, task) for sample in samples]
    rulings = (
        ((place, answer), strict_ruling(answer, sample, task))
        for place, sample in enumerate(samples)
        for answer in dict.fromkeys(answers[place].values())
    )
    verdicts, functions = settle(rulings, sandbox), [sample.code for sample in samples]
    scores = {
        name: estimate_mean(
            [100.0 * (verdicts[place, own[name]] == "passed") for place, own in enumerate(answers)],
            functions,
        )
        for name in ECHOES[task]
    }
    return {FLOOR: max(scores.values(), key=lambda score: score.value), **scores}


def strongest_echo(scores: Mapping[str, float], task: PredictionTask) -> str | None:
    """The name of the way that sets the floor, if `scores` has any. The first wins a tie."""
    known = (name for name in ECHOES[task] if name in scores)
    return max(known, key=scores.__getitem__, default=None)


def _outputs(sample: Sample) -> list[str]:
    call = parse_arguments(sample.input)
    nodes = [*call.args, *(keyword.value for keyword in call.keywords)] if call else []
    try:
        texts = [ast.unparse(node) for node in nodes]
    except (RecursionError, ValueError):  # Too deep, or an integer of thousands of digits.
        texts = []
    if not texts:
        return [""] * len(ECHOES["output"])
    return [texts[0], texts[-1], max(texts, key=len), f"({', '.join(texts)},)"]


def _inputs(sample: Sample) -> list[str]:
    found = parameters_of(sample.code, sample.function_name)
    positional = len(found.posonlyargs) + len(found.args)
    named = {
        parameter.arg: default is None
        for parameter, default in zip(found.kwonlyargs, found.kw_defaults, strict=True)
    }

    def repeated(count: int, names: Sequence[str]) -> str:
        arguments = [sample.output] * count + [f"{name}={sample.output}" for name in names]
        return ", ".join(arguments or [sample.output])

    required = repeated(positional - len(found.defaults), [name for name in named if named[name]])
    inputs = (required, repeated(positional, list(named)), f"*{sample.output}")
    return [f"{sample.function_name}({arguments})" for arguments in inputs]
