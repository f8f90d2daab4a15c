"""Run programs with probes in the sandbox, and send back their steps."""

import ast
import builtins
import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any, NamedTuple, TypedDict

from cruxtune.programs.containment import is_self_contained, may_share_process
from cruxtune.programs.syntax import PARSE_ERRORS, parse
from cruxtune.programs.tracing.fine_recording import FineRecorder
from cruxtune.programs.tracing.probing import RECORDER, compile_with_probes
from cruxtune.programs.tracing.recording import Recorder, TooLong
from cruxtune.programs.tracing.sites import add_expression_probes
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

SECONDS = 5


class Request(TypedDict):
    programs: list[tuple[str, str, list[str]]]
    """The code, the function's name and the inputs of each."""
    fine: bool
    """Whether a step is an operation, and not a statement."""


class _Probed(NamedTuple):
    code: CodeType
    recorder: Callable[[], Recorder]


def record(request: Request) -> list[list[Any]]:
    """A driver: for each input of each program, [ending, result, steps]."""
    warnings.simplefilter("ignore")
    traces = []
    for code, name, inputs in request["programs"]:
        try:
            compiled = _instrument(code, ast.parse(code), request["fine"])
        except (SyntaxError, ValueError, RecursionError):
            traces += [["failed", "", []]] * len(inputs)
        else:
            traces += [_record_call(compiled, name, arguments) for arguments in inputs]
    return traces


def record_in_turn(request: Request) -> list[list[Any] | None]:
    """A driver like `record`, with None for each call that failed, to be tried again alone."""
    return [None if trace[0] == "failed" else trace for trace in record(request)]


def record_together(request: Request) -> list[list[Any] | None]:
    """A driver like `record`, with None for each call that needs a process to itself."""
    warnings.simplefilter("ignore")
    # The steps pile up, and these programs have no finalisers that could notice.
    gc.set_threshold(50_000)
    traces: list[list[Any] | None] = []
    for code, name, inputs in request["programs"]:
        tree, compiled = parse(code), None
        if tree and is_self_contained(tree):
            with suppress(*PARSE_ERRORS):
                compiled = _instrument(code, tree, request["fine"])
        for arguments in inputs:
            trace = None
            if compiled and may_share_process(f"{name}({arguments})"):
                trace = _record_call(compiled, name, arguments)
            # It may have failed for want of memory that an earlier call still holds.
            traces.append(trace if trace and trace[0] != "failed" else None)
    return traces


def _instrument(code: str, tree: ast.Module, fine: bool) -> _Probed:
    recorder = partial(FineRecorder, add_expression_probes(tree)) if fine else Recorder
    return _Probed(compile_with_probes(code, tree), recorder)


def _record_call(compiled: _Probed, name: str, arguments: str) -> list[Any]:
    recorder, steps = compiled.recorder(), []

    def call(function: Callable[..., object], /, *positional: object, **named: object) -> object:
        """What the module and the arguments execute is no part of the call."""
        recorder.restart()
        try:
            return function(*positional, **named)
        finally:
            steps.extend(recorder.steps)

    names = {**vars(builtins), RECORDER: recorder, "__traced__": lambda f: partial(call, f)}
    namespace = {"__name__": "program", "__builtins__": names}
    try:
        with cpu_limit(SECONDS):
            exec(compiled.code, namespace)
            ending, result = "returned", repr(eval(f"__traced__({name})({arguments})", namespace))
    except TooLong:
        ending, result = "too_long", ""
    except (OutOfTime, MemoryError):
        return ["failed", "", []]
    except BaseException:
        ending, result = "raised", ""
    return [ending, result, steps]
