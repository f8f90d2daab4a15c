"""The sandbox's side of tracing: run an instrumented program, and turn its reports into steps."""

import ast
import builtins
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from types import CodeType, FrameType, ModuleType
from typing import Any

from cruxtune.programs.containment import is_self_contained, may_share_process
from cruxtune.programs.syntax import PARSE_ERRORS, parse
from cruxtune.programs.tracing.probing import RECORDER, compile_with_probes
from cruxtune.programs.tracing.values import SCALARS, abridge, show
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

MAX_STEPS = 10_000
MAX_CHARACTERS = 5_000_000
"""Of all the values shown. Unlike a time limit, these two limits are the same on any machine."""
SECONDS = 5

_VARIADIC = (0x04, 0x08)
"""The flags of code that takes `*args` and `**kwargs`."""


class _TooLong(BaseException):
    """Raised by every probe from then on, so that no handler of the program's can swallow it."""


class _Call:
    """One call of a function, with its variables as they were last seen."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.seen: dict[str, tuple[object, str]] = {}
        self.loops: dict[int, int] = {}
        self.line = self.loop = 0
        """Of the statement under way."""
        self.paused = False
        self.error: BaseException | None = None
        self.result: object = None


class Recorder:
    """Its public methods are the probes. A step is written once its statement has ended."""

    def __init__(self) -> None:
        self.steps: list[list[Any]] = []
        self._calls: dict[FrameType, _Call] = {}
        self._numbered = self._characters = 0

    def enters(self) -> None:
        frame = sys._getframe(1)
        self._numbered += 1
        call = self._calls[frame] = _Call(self._numbered)
        code, values = frame.f_code, self._changes(frame, call)
        count = code.co_argcount + code.co_kwonlyargcount
        count += sum(bool(code.co_flags & flag) for flag in _VARIADIC)
        arguments = {name: values[name] for name in code.co_varnames[:count]}
        self._write(call, f"> {code.co_name}", arguments)

    def begins(self, line: int) -> None:
        self._advance(sys._getframe(1), line)

    def loops(self, line: int) -> None:
        call = self._advance(sys._getframe(1), line)
        self._numbered += 1
        call.loop = call.loops[line] = self._numbered

    def turn(self, line: int, frame: FrameType | None = None) -> bool:
        frame = frame or sys._getframe(1)
        call = self._calls[frame]
        # The first turn is the step that `loops` began.
        if call.loop != call.loops[line]:
            self._advance(frame, line).loop = call.loops[line]
        return True

    def turns(self, line: int, values: Iterable[object]) -> Iterable[object]:
        # `zip` asks its iterators in order, so each turn is reported before its value is drawn.
        reports = iter(partial(self.turn, line, sys._getframe(1)), None)
        return map(itemgetter(1), zip(reports, values, strict=False))

    def catches(self, line: int) -> None:
        self._advance(sys._getframe(1), line).error = None

    def raises(self) -> None:
        frame, error = sys._getframe(1), sys.exception()
        call = self._calls[frame]
        ours = isinstance(error, _TooLong | OutOfTime)
        if not (ours or error is call.error or (call.paused and type(error) is GeneratorExit)):
            self._finish(frame, call, f" raises {type(error).__name__}")
        call.error = error

    def returns(self, value: object) -> object:
        call = self._calls[sys._getframe(1)]
        call.result, call.error = value, None
        return value

    def yields(self, value: object) -> object:
        frame = sys._getframe(1)
        call = self._calls[frame]
        self._finish(frame, call)
        self._write(call, f"< {abridge(self._show(value))}", {})
        call.paused = True
        return value

    def leaves(self) -> None:
        frame = sys._getframe(1)
        call = self._calls.pop(frame)
        if not (call.paused and call.error):
            self._finish(frame, call)
            self._write(call, "<" if call.error else f"< {abridge(self._show(call.result))}", {})

    def _advance(self, frame: FrameType, line: int) -> _Call:
        call = self._calls[frame]
        self._finish(frame, call)
        call.line = line
        return call

    def _finish(self, frame: FrameType, call: _Call, note: str = "") -> None:
        if call.paused:
            call.paused = False
            self._write(call, f"> {frame.f_code.co_name}", self._changes(frame, call))
        elif call.line:
            self._write(call, f"{call.line}{note}", self._changes(frame, call), call.loop)
        call.line = call.loop = 0

    def _changes(self, frame: FrameType, call: _Call) -> dict[str, str]:
        variables, module = dict(frame.f_locals), frame.f_globals
        for name in frame.f_code.co_names:
            if name in module and not (callable(v := module[name]) or isinstance(v, ModuleType)):
                variables.setdefault(name, v)
        before, now, changes = call.seen, {}, {}
        for name, value in variables.items():
            old = before.get(name)
            if old and old[0] is value and type(value) in SCALARS:
                now[name] = old
                continue
            text = self._show(value)
            now[name] = value, text
            if not old or old[1] != text:
                changes[name] = abridge(text)
        call.seen = now
        # The order of a frame's variables depends on the version of Python.
        return dict(sorted(changes.items())) if len(changes) > 1 else changes

    def _show(self, value: object) -> str:
        if self._characters > MAX_CHARACTERS:
            raise _TooLong
        text = show(value)
        self._characters += len(text)
        return text

    def _write(self, call: _Call, head: str, changes: dict[str, str], loop: int = 0) -> None:
        if len(self.steps) >= MAX_STEPS or self._characters > MAX_CHARACTERS:
            raise _TooLong
        self.steps.append([head, changes, call.number, loop])


def record(programs: list[tuple[str, str, list[str]]]) -> list[list[Any]]:
    """A driver: for each input of each (code, function name, inputs), [ending, result, steps]."""
    warnings.simplefilter("ignore")
    traces = []
    for code, name, inputs in programs:
        try:
            compiled = compile_with_probes(code, ast.parse(code))
        except (SyntaxError, ValueError, RecursionError):
            traces += [["failed", "", []]] * len(inputs)
        else:
            traces += [_record_call(compiled, name, arguments) for arguments in inputs]
    return traces


def record_together(programs: list[tuple[str, str, list[str]]]) -> list[list[Any] | None]:
    """A driver like `record`, with None for each call that needs a process to itself."""
    warnings.simplefilter("ignore")
    traces: list[list[Any] | None] = []
    for code, name, inputs in programs:
        tree, compiled = parse(code), None
        if tree and is_self_contained(tree):
            with suppress(*PARSE_ERRORS):
                compiled = compile_with_probes(code, tree)
        for arguments in inputs:
            trace = None
            if compiled and may_share_process(f"{name}({arguments})"):
                trace = _record_call(compiled, name, arguments)
            # It may have failed for want of memory that an earlier call still holds.
            traces.append(trace if trace and trace[0] != "failed" else None)
    return traces


def _record_call(compiled: CodeType, name: str, arguments: str) -> list[Any]:
    recorder, steps = Recorder(), []

    def call(function: Callable[..., object], /, *positional: object, **named: object) -> object:
        """What the module and the arguments execute is no part of the call."""
        recorder.steps.clear()
        try:
            return function(*positional, **named)
        finally:
            steps.extend(recorder.steps)

    names = {**vars(builtins), RECORDER: recorder, "__traced__": lambda f: partial(call, f)}
    namespace = {"__name__": "program", "__builtins__": names}
    try:
        with cpu_limit(SECONDS):
            exec(compiled, namespace)
            ending, result = "returned", repr(eval(f"__traced__({name})({arguments})", namespace))
    except _TooLong:
        ending, result = "too_long", ""
    except (OutOfTime, MemoryError):
        return ["failed", "", []]
    except BaseException:
        ending, result = "raised", ""
    return [ending, result, steps]
