"""Drivers that fuzz a function for probes: inputs whose results set it apart from others."""

import ast
import inspect
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import zip_longest
from random import Random
from types import FrameType
from typing import Any, NamedTuple

from cruxtune.decontam.behaviour.metering import FAILED, FILENAME, Program
from cruxtune.decontam.behaviour.trials import NO_RESULT, digest, unpack_probes
from cruxtune.programs.inputs import Verbatim, find_constants, mutate
from cruxtune.programs.syntax import parse_arguments, salvage
from cruxtune.sandbox.guest import is_plain

_STEPS = 400
_TRIES = 64
_MOST_TRIES = 5 * _TRIES
"""The search goes on this long while too few probes are `telling`."""
_TELLING, _OTHERS = 20, 12

_TRIVIAL_FUNCTIONS: dict[type, dict[str, Callable[[Any], object]]] = {
    str: {"len": len, "list": list, "lower": str.lower, "upper": str.upper},
    list: {"len": len, "sorted": sorted, "sum": sum, "max": max, "min": min},
    dict: {"len": len, "list": list},
    int: {"str": str},
}


class Probe(NamedTuple):
    input: str
    result: int
    """The digest of the function's result."""
    telling: bool
    """Whether that result differs from that of the closest trivial function, such as `len`."""


class _Trial(NamedTuple):
    arguments: Sequence[Any]
    result: int
    explanations: list[str]


def find_probes(payload: dict[str, str]) -> dict[str, Any]:
    """A driver. Varies the function's input, most often from the inputs that took rare paths."""
    program = Program(salvage(payload["code"]))
    start = _arguments(program, payload["name"], payload["input"])
    constants, rng = find_constants(payload["code"]), Random(0)
    paths: dict[object, list[_Trial]] = defaultdict(list)
    seen = set()
    arguments: Sequence[Any] = start
    for attempt in range(_MOST_TRIES):
        if attempt % _TRIES == 0 and sum(p.telling for p in _probes(paths)[1]) >= _TELLING:
            break
        if (text := repr(arguments)) not in seen:
            seen.add(text)
            result, lines = _traced_call(program, payload["name"], text)
            if result is not FAILED and is_plain(result):
                trial = _trial(arguments, result)
                paths[lines, type(result), not result, *trial.explanations[1:2]].append(trial)
        parent = rng.choice(rng.choice(list(paths.values()))).arguments if paths else start
        arguments = mutate(start if rng.random() < 0.15 else parent, constants, rng)
    trivial, probes = _probes(paths)
    chosen = [p for p in probes if p.telling][:_TELLING]
    chosen += [p for p in probes if not p.telling][:_OTHERS]
    return {
        "types": [_kind(value) for value in start],
        "trivial": trivial,
        "probes": chosen,
        "own": [probe for probe in probes[:1] if probe.input == repr(start)[1:-1]],
    }


def answer_probes(payload: dict[str, Any]) -> list[tuple[int, bool]]:
    """A driver. The digest of a benchmark function's result on each probe, and `telling`."""
    program, probes = Program(salvage(payload["code"])), unpack_probes(payload["probes"])
    function = compile(payload["name"], "", "eval")
    answers = []
    for arguments, untouched in zip(probes(), probes(), strict=True):
        result = program.call(function, arguments, payload.get("steps", _STEPS))
        if result is FAILED:
            answers.append((NO_RESULT, False))
        else:
            trial = _trial(untouched, result)
            answers.append((trial.result, payload["trivial"] not in trial.explanations))
    return answers


def _arguments(program: Program, name: str, text: str) -> list[Any]:
    """An input as positional arguments that need nothing from its module."""
    call = parse_arguments(text)
    assert call is not None
    capture = {"__capture__": inspect.signature(eval(name, program.namespace)).bind}
    bound = eval(f"__capture__({text}\n)", program.namespace | capture)
    if bound.kwargs:
        raise TypeError("A probe has no keyword arguments.")
    return [
        value if is_plain(value) else Verbatim(ast.unparse(call.args[place]))
        for place, value in enumerate(bound.args)
    ]


def _traced_call(program: Program, name: str, text: str) -> tuple[object, object]:
    """The result on the list of arguments that `text` spells, and the lines that ran."""
    lines = set()

    def trace(frame: FrameType, event: str, detail: object) -> Any:
        if frame.f_code.co_filename != FILENAME:
            return None
        lines.add(frame.f_lineno)
        return trace

    values = eval(text, {})
    function = compile(name, "", "eval")
    sys.settrace(trace)
    try:
        return program.call(function, values, _STEPS), frozenset(lines)
    finally:
        sys.settrace(None)


def _trial(arguments: Sequence[Any], result: object) -> _Trial:
    """A result with the trivial functions that would give it: first a constant, then others."""
    found = digest(result)
    explanations = [f"constant {found}"]
    for place, argument in enumerate(arguments):
        if result == argument:
            explanations.append(f"argument {place}")
        if type(argument) in (str, list) and result == argument[::-1]:
            explanations.append(f"reversed {place}")
        for name, function in _TRIVIAL_FUNCTIONS.get(type(argument), {}).items():
            try:
                if function(argument) == result:
                    explanations.append(f"{name} {place}")
            except (TypeError, ValueError):
                continue
    match arguments:
        case [str(a), str(b)] | [int(a), int(b)] | [list(a), list(b)] if result == a + b:  # type: ignore[operator]
            explanations.append("sum")
    return _Trial(arguments, found, explanations)


def _probes(paths: dict[object, list[_Trial]]) -> tuple[str, list[Probe]]:
    """The trivial function that gives most of the results, and each trial as a probe."""
    # One from each path in turn, so that a rare branch weighs as much as a common one.
    trials = [trial for row in zip_longest(*paths.values()) for trial in row if trial]
    counts = Counter(explanation for trial in trials for explanation in trial.explanations)
    trivial = max(counts, key=counts.__getitem__, default="")
    return trivial, [
        Probe(repr(t.arguments)[1:-1], t.result, trivial not in t.explanations) for t in trials
    ]


def _kind(value: object) -> str:
    if isinstance(value, list | tuple) and value:
        return f"{type(value).__name__} of {type(value[0]).__name__}"
    return type(value).__name__
