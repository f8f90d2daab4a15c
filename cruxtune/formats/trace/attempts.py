"""Wrong proposals for a sample's input, each with the true trace that shows it to be wrong."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from random import Random
from typing import NamedTuple

from cruxtune.core.types import Sample
from cruxtune.formats.trace.text import REFUTED, RETURN, proposal, steps_text
from cruxtune.programs.expressions import NOT_LITERAL, literal_value, parse_expression
from cruxtune.programs.inputs import argument_value, vary_inputs
from cruxtune.programs.syntax import parse_arguments
from cruxtune.programs.tracing.steps import Trace
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox.pool import Sandbox

_ANOTHER = 0.4
"""The chance of a wrong proposal, however many came before: their number must not foretell `ok`."""
_MOST = 3
_COPYING = 0.5
"""How often the first guess is the wanted output itself, where an argument has its type."""


class Attempt(NamedTuple):
    proposal: str
    """The arguments in parentheses."""
    trace: str
    """The steps, the result and the verdict."""


def wrong_attempts(samples: Mapping[int, Sample], sandbox: Sandbox) -> dict[int, list[Attempt]]:
    """For those samples that get any. They depend on nothing but the sample's code and input."""
    calls = [
        (key, replace(sample, input=guess))
        for key, sample in samples.items()
        for guess in _guesses(sample)
    ]
    traces = trace_samples([call for _, call in calls], sandbox, fine=True)
    attempts = defaultdict(list)
    for (key, call), trace in zip(calls, traces, strict=True):
        if _refutes(trace, call.output):
            result = f"\n{RETURN}{trace.result}" if trace.ending == "returned" else ""
            text = f"{steps_text(trace.steps)}{result}\n{REFUTED}"
            attempts[key].append(Attempt(proposal(call), text))
    return attempts


def _guesses(sample: Sample) -> list[str]:
    """Inputs that resemble the true one. Some may prove right."""
    rng = Random(f"{sample.code!a} {sample.input!a}")
    count = len(list(takewhile(lambda _: rng.random() < _ANOTHER, range(_MOST))))
    if not count:
        return []
    copied = _with_output_copied(sample) if rng.random() < _COPYING else []
    return list(dict.fromkeys(copied + vary_inputs(sample, count - len(copied), seed=0)))


def _with_output_copied(sample: Sample) -> list[str]:
    call, output = parse_arguments(sample.input), parse_expression(sample.output)
    if call and output:
        for place, argument in enumerate(call.args):
            if type(argument_value(argument)) is type(literal_value(output)):
                call.args[place] = output
                return [ast.unparse(call).removeprefix("f(").removesuffix(")")]
    return []


def _refutes(trace: Trace, wanted: str) -> bool:
    """Only literals can be compared as the scorer would compare them."""
    if trace.ending != "returned":
        return trace.ending == "raised" and bool(trace.steps)
    values = [literal_value(parse_expression(text)) for text in (trace.result, wanted)]
    return all(value is not NOT_LITERAL for value in values) and values[0] != values[1]
