"""The sandbox's side of tracing: turn an instrumented program's reports into steps."""

import sys
from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from types import FrameType, ModuleType
from typing import Any

from cruxtune.programs.tracing.values import SCALARS, abridge, show
from cruxtune.sandbox.guest import OutOfTime

MAX_STEPS = 10_000
MAX_CHARACTERS = 5_000_000
"""Of all the values shown. Unlike a time limit, these two limits are the same on any machine."""

_VARIADIC = (0x04, 0x08)
"""The flags of code that takes `*args` and `**kwargs`."""


class TooLong(BaseException):
    """Raised by every probe from then on, so that no handler of the program's can swallow it."""


class Call:
    """One call of a function, with its variables as they were last seen."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.seen: dict[str, tuple[object, str]] = {}
        self.loops: dict[int, int] = {}
        self.line = self.loop = 0
        """Of the statement under way."""
        self.statement = 0
        """Numbers this execution of it."""
        self.label = ""
        """What its step begins with."""
        self.assigns: tuple[str, ...] = ()
        """The variables that it sets, where its expressions have probes."""
        self.paused = False
        self.error: BaseException | None = None
        self.result: object = None


class Recorder:
    """Its public methods are the probes. A step is written once its statement has ended."""

    def __init__(self) -> None:
        self.steps: list[list[Any]] = []
        self._calls: dict[FrameType, Call] = {}
        self._numbered = self._statements = self._characters = 0

    def restart(self) -> None:
        """No probe: forget the steps so far."""
        self.steps.clear()

    def enters(self) -> None:
        frame = sys._getframe(1)
        self._numbered += 1
        call = self._calls[frame] = Call(self._numbered)
        code, values = frame.f_code, self._changes(frame, call)
        count = code.co_argcount + code.co_kwonlyargcount
        count += sum(bool(code.co_flags & flag) for flag in _VARIADIC)
        arguments = {name: values[name] for name in code.co_varnames[:count]}
        self.write_step(call, f"> {code.co_name}", arguments)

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

    def raises(self, frame: FrameType | None = None) -> None:
        frame, error = frame or sys._getframe(1), sys.exception()
        call = self._calls[frame]
        ours = isinstance(error, TooLong | OutOfTime)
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
        self.write_step(call, f"< {abridge(self._show(value))}", {})
        call.paused = True
        return value

    def leaves(self) -> None:
        frame = sys._getframe(1)
        call = self._calls.pop(frame)
        if not (call.paused and call.error):
            self._finish(frame, call)
            self.write_step(
                call, "<" if call.error else f"< {abridge(self._show(call.result))}", {}
            )

    def _advance(self, frame: FrameType, line: int) -> Call:
        call = self._calls[frame]
        self._finish(frame, call)
        self._statements += 1
        call.line, call.statement, call.label = line, self._statements, str(line)
        return call

    def _finish(self, frame: FrameType, call: Call, note: str = "") -> None:
        if call.paused:
            call.paused = False
            self.write_step(call, f"> {frame.f_code.co_name}", self._changes(frame, call))
        elif call.line:
            self._write_statement(frame, call, note)
        call.line = call.loop = 0

    def _write_statement(self, frame: FrameType, call: Call, note: str) -> None:
        self.write_step(call, call.label + note, self._changes(frame, call), call.loop)

    def _changes(self, frame: FrameType, call: Call) -> dict[str, str]:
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
            raise TooLong
        text = show(value)
        self._characters += len(text)
        return text

    def write_step(self, call: Call, head: str, changes: dict[str, str], loop: int = 0) -> None:
        if len(self.steps) >= MAX_STEPS or self._characters > MAX_CHARACTERS:
            raise TooLong
        self.steps.append([head, changes, call.number, loop])
