"""Drivers that search for inputs on which a benchmark function shows what is its own."""

import ast
import inspect
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from itertools import zip_longest
from random import Random
from types import FrameType
from typing import Any, NamedTuple

from cruxtune.decontam.metering import FAILED, FILENAME, Program
from cruxtune.decontam.trials import NO_RESULT, digest, unpack_probes
from cruxtune.programs.inputs import Verbatim, find_constants, mutate
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.guest import is_plain

_STEPS = 400
_TRIES = 100
_MORE_TRIES = 500
"""For a function that has shown too little of itself by then."""
_TELLING, _OTHERS = 20, 12

_STOCK_FUNCTIONS: tuple[Callable[[Any], object], ...] = (
    len, str, list, sorted, sum, max, min,
    lambda value: value[::-1], lambda value: value[0], lambda value: value[-1],
    lambda value: value.lower(), lambda value: value.upper(),
)  # fmt: skip


class Probe(NamedTuple):
    input: str
    result: int
    """The digest of the benchmark function's result."""
    telling: bool
    """Whether that result is one that a trivial function would not give."""


class _Trial(NamedTuple):
    arguments: list[Any]
    result: int
    trivial: bool


def find_probes(payload: dict[str, str]) -> dict[str, Any]:
    """A driver. Varies the item's input, most often from the inputs that took rare paths."""
    program = Program(payload["code"])
    start = _arguments(program, payload["name"], payload["input"])
    constants, rng = find_constants(payload["code"]), Random(0)
    paths: dict[object, list[_Trial]] = defaultdict(list)
    seen, arguments = set(), start
    for attempt in range(_MORE_TRIES):
        if attempt % _TRIES == 0 and attempt and _count_telling(paths) >= _TELLING:
            break
        if (text := repr(arguments)) not in seen:
            seen.add(text)
            result, lines = _traced_call(program, payload["name"], deepcopy(arguments))
            if result is not FAILED and is_plain(result):
                trial = _Trial(arguments, digest(result), _is_trivial(result, arguments))
                paths[lines, trial.trivial, type(result), not result].append(trial)
        parent = rng.choice(rng.choice(list(paths.values()))).arguments if paths else start
        arguments = mutate(start if rng.random() < 0.15 else parent, constants, rng)
    usual = _usual_result(paths)
    # One from each path in turn, so that a rare branch weighs as much as a common one.
    trials = [trial for row in zip_longest(*paths.values()) for trial in row if trial]
    probes = [
        Probe(repr(t.arguments)[1:-1], t.result, not t.trivial and t.result != usual)
        for t in trials
    ]
    chosen = [p for p in probes if p.telling][:_TELLING]
    chosen += [p for p in probes if not p.telling][:_OTHERS]
    return {"types": [_kind(value) for value in start], "usual": usual, "probes": chosen}


def answer_probes(payload: dict[str, Any]) -> list[tuple[int, bool]]:
    """A driver. The digest of a benchmark function's result on each probe, and if it tells."""
    program, probes = Program(payload["code"]), unpack_probes(payload["probes"])
    function = compile(payload["name"], "", "eval")
    answers = []
    for arguments, untouched in zip(probes(), probes(), strict=True):
        result = program.call(function, arguments, _STEPS)
        found = digest(result) if result is not FAILED and is_plain(result) else NO_RESULT
        plain = found in (NO_RESULT, payload["usual"])
        answers.append((found, not plain and not _is_trivial(result, list(untouched))))
    return answers


def _arguments(program: Program, name: str, text: str) -> list[Any]:
    """The item's input as positional arguments that need nothing from its module."""
    call = parse_arguments(text)
    assert call is not None
    capture = {"__capture__": inspect.signature(program.namespace[name]).bind}
    bound = eval(f"__capture__({text}\n)", program.namespace | capture)
    if bound.kwargs:
        raise TypeError("A probe has no keyword arguments.")
    return [
        value if is_plain(value) else Verbatim(ast.unparse(call.args[place]))
        for place, value in enumerate(bound.args)
    ]


def _traced_call(program: Program, name: str, arguments: list[Any]) -> tuple[object, object]:
    lines = set()

    def trace(frame: FrameType, event: str, detail: object) -> Any:
        if frame.f_code.co_filename != FILENAME:
            return None
        lines.add(frame.f_lineno)
        return trace

    values = [eval(v.source, {}) if isinstance(v, Verbatim) else v for v in arguments]
    function = compile(name, "", "eval")
    sys.settrace(trace)
    try:
        return program.call(function, values, _STEPS), frozenset(lines)
    finally:
        sys.settrace(None)


def _is_trivial(result: object, arguments: list[Any]) -> bool:
    """Whether `result` is empty, an argument, or what a stock function makes of the arguments."""
    if isinstance(result, bool):
        return False
    if not result or result in arguments:
        return True
    for function in _STOCK_FUNCTIONS:
        for argument in arguments:
            with suppress(TypeError, ValueError, LookupError, AttributeError):
                if function(argument) == result:
                    return True
    with suppress(TypeError):
        return len(arguments) == 2 and result == arguments[0] + arguments[1]
    return False


def _usual_result(paths: dict[object, list[_Trial]]) -> int:
    """The result that a constant function would do best with, if it would do well at all."""
    counts = Counter(trial.result for trials in paths.values() for trial in trials)
    common = [result for result, count in counts.most_common(1) if 4 * count >= counts.total()]
    return common[0] if common else NO_RESULT


def _count_telling(paths: dict[object, list[_Trial]]) -> int:
    usual = _usual_result(paths)
    return sum(not t.trivial and t.result != usual for trials in paths.values() for t in trials)


def _kind(value: object) -> str:
    if isinstance(value, list | tuple) and value:
        return f"{type(value).__name__} of {type(value[0]).__name__}"
    return type(value).__name__
