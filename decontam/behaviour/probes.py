"""Drivers that fuzz a function for probes: inputs whose results set it apart from others."""

import ast
import inspect
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest
from random import Random
from types import FrameType
from typing import Any, NamedTuple

from cruxtune.decontam.behaviour.metering import FAILED, FILENAME, Program
from cruxtune.decontam.behaviour.results import NO_RESULT, digest, rarity
from cruxtune.decontam.behaviour.trials import load_program, unpack_probes
from cruxtune.programs.inputs import Constants, Verbatim, find_constants, mutate
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.guest import is_plain

_STEPS = 400
_MOST_STEPS = 2000
"""For a stated input, and for varied ones if no stated input is cheaper."""
_RICH_CHARS = 30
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
    rarity: int = 0
    stated: bool = False
    """Whether the benchmark gives this input, so that it is one that the function is meant for."""


class _Trial(NamedTuple):
    arguments: Sequence[Any]
    result: int
    explanations: list[str]
    rarity: int

    def probe(self, trivial: str, *, stated: bool = False) -> Probe:
        telling = trivial not in self.explanations
        return Probe(repr(self.arguments)[1:-1], self.result, telling, self.rarity, stated)


_Paths = dict[object, list[_Trial]]
"""Trials by the lines that ran and the kind of result."""


def find_probes(payload: dict[str, Any]) -> dict[str, Any]:
    """A driver. The stated inputs, and others that are varied from them."""
    name = payload["name"]
    program = load_program(payload["code"], name)
    inputs = []
    for text in payload["inputs"]:
        with suppress(Exception):
            inputs.append(_arguments(program, name, text))
    paths: _Paths = defaultdict(list)
    cheap = [each for each in inputs if _try(program, name, each, _STEPS, paths)]
    costly = defaultdict(list) if cheap else paths
    working = [a for a in inputs if a in cheap or _try(program, name, a, _MOST_STEPS, costly)]
    # An empty list says nothing of the type of its items.
    start = max(cheap or working or inputs, key=lambda each: min(len(repr(each)), _RICH_CHARS))
    for trials in (*paths.values(), *costly.values()):
        trials[:] = [trial for trial in trials if len(trial.arguments) == len(start)]
    stated = {repr(t.arguments): t for each in (*paths.values(), *costly.values()) for t in each}
    steps = _MOST_STEPS if working and not cheap else _STEPS
    _search(program, name, start, steps, find_constants(payload["code"]), paths)
    trivial, trials = _in_turn(paths)
    varied = [trial.probe(trivial) for trial in trials if repr(trial.arguments) not in stated]
    chosen = [trial.probe(trivial, stated=True) for trial in stated.values()]
    chosen += [probe for probe in varied if probe.telling][:_TELLING]
    chosen += [probe for probe in varied if not probe.telling][:_OTHERS]
    return {
        "types": [_kind(value) for value in start],
        "arguments": list(map(digest, start)),
        "trivial": trivial,
        "probes": chosen,
    }


def _search(
    program: Program, name: str, start: list[Any], steps: int, constants: Constants, paths: _Paths
) -> None:
    """Vary the inputs, most often from those that took rare paths."""
    rng = Random(0)
    seen = {repr(start), *(repr(trial.arguments) for each in paths.values() for trial in each)}
    for attempt in range(1, _MOST_TRIES):
        if attempt % _TRIES == 0:
            trivial, trials = _in_turn(paths)
            if sum(trivial not in trial.explanations for trial in trials) >= _TELLING:
                break
        taken = [trials for trials in paths.values() if trials]
        parent = rng.choice(rng.choice(taken)).arguments if taken else start
        arguments = mutate(start if rng.random() < 0.15 else parent, constants, rng)
        if (text := repr(arguments)) not in seen:
            seen.add(text)
            _try(program, name, arguments, steps, paths)


def _try(program: Program, name: str, arguments: list[Any], steps: int, paths: _Paths) -> bool:
    """Whether the call gives a plain value, in which case it joins `paths`."""
    result, lines = _traced_call(program, name, repr(arguments), steps)
    if result is FAILED or not is_plain(result := _plain(result)):
        return False
    trial = _trial(arguments, result)
    paths[lines, type(result), not result, *trial.explanations[1:2]].append(trial)
    return True


def _plain(result: object) -> object:
    """A `Counter` or a `defaultdict` is as good as a dict."""
    return dict(result) if isinstance(result, dict) else result


def answer_probes(payload: dict[str, Any]) -> list[tuple[int, bool]]:
    """A driver. The digest of a benchmark function's result on each probe, and `telling`."""
    program = load_program(payload["code"], payload["name"])
    probes = unpack_probes(payload["probes"])
    function = compile(payload["name"], "", "eval")
    answers = []
    for arguments, untouched in zip(probes(), probes(), strict=True):
        result = program.call(function, arguments, payload.get("steps", _STEPS))
        if result is FAILED:
            answers.append((NO_RESULT, False))
        else:
            found = digest(result)
            answers.append(
                (found, payload["trivial"] not in _explanations(untouched, result, found))
            )
    return answers


def _arguments(program: Program, name: str, text: str) -> list[Any]:
    """An input as positional arguments that need nothing from its module."""
    call = parse_arguments(text)
    assert call is not None
    capture = {"__capture__": inspect.signature(eval(name, program.namespace)).bind}
    bound = eval(f"__capture__({text}\n)", program.namespace | capture)
    if bound.kwargs:  # A probe has no keywords, so the parameters before them need values.
        bound.apply_defaults()
    if bound.kwargs:
        raise TypeError("A probe has no keyword arguments.")
    return [
        value if is_plain(value) else Verbatim(ast.unparse(call.args[place]))
        for place, value in enumerate(bound.args)
    ]


def _traced_call(program: Program, name: str, text: str, steps: int) -> tuple[object, object]:
    """The result on the list of arguments that `text` spells, and the lines that ran."""
    lines = set()

    def trace(frame: FrameType, event: str, detail: object) -> Any:
        if frame.f_code.co_filename != FILENAME:
            return None
        lines.add(frame.f_lineno)
        return trace

    try:
        values = eval(text, {})
    except Exception:  # Such as `inf`, or a name from the item's tests.
        return FAILED, None
    function = compile(name, "", "eval")
    sys.settrace(trace)
    try:
        return program.call(function, values, steps), frozenset(lines)
    finally:
        sys.settrace(None)


def _trial(arguments: Sequence[Any], result: object) -> _Trial:
    found = digest(result)
    return _Trial(
        arguments, found, _explanations(arguments, result, found), found and rarity(result)
    )


def _explanations(arguments: Sequence[Any], result: object, found: int) -> list[str]:
    """The trivial functions that would give this result: first a constant, then others."""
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
    return explanations


def _in_turn(paths: _Paths) -> tuple[str, list[_Trial]]:
    """The trivial function that gives most of the results, and all trials."""
    # One from each path in turn, so that a rare branch weighs as much as a common one.
    trials = [trial for row in zip_longest(*paths.values()) for trial in row if trial]
    counts = Counter(explanation for trial in trials for explanation in trial.explanations)
    trivial = max(counts, key=counts.__getitem__, default="")
    return trivial, trials


def _kind(value: object) -> str:
    if isinstance(value, list | tuple) and value:
        return f"{type(value).__name__} of {type(value[0]).__name__}"
    return type(value).__name__
