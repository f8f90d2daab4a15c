"""Turn the reports of a program's expressions into a step for each operation."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from traceback import walk_tb
from types import FrameType, ModuleType
from typing import Any

from cruxtune.programs.tracing.operands import PREVIOUS, Operand, Shown
from cruxtune.programs.tracing.recording import Call, Recorder
from cruxtune.programs.tracing.sites import Site
from cruxtune.programs.tracing.values import INDEXED, SCALARS, SEQUENCES, VIEWS, abridge, indexed

GIVES = " -> "
TURN = "#"
ITEM = " yield "
"""Before what a comprehension collects."""

_HEAD, _CHANGES, _OUTCOME = 0, 1, 4


@dataclass(slots=True)
class _Loop:
    """One run of a `for`, in a statement or a comprehension."""

    site: Site
    values: Iterable[object]
    counted: bool
    turns: int = -1
    number: int = 0
    statement: int = 0
    key: str = ""
    items: list[str] = field(default_factory=list)

    def advance(self) -> str:
        self.turns += 1
        return f"{TURN}{self.turns}" if self.counted else ""


class FineRecorder(Recorder):
    """A step is written when its operation ends. What its statement changed is added later."""

    def __init__(self, sites: Sequence[Site]) -> None:
        super().__init__()
        self._sites = sites
        self._operands: dict[tuple[int, Site], list[Any]] = {}
        """Of the operations under way, by the id of their frame, since a function may recurse."""
        self._ready: dict[int, Site] = {}
        """The operation that each frame is carrying out."""
        self._loop_begun = 0
        self.restart()

    def restart(self) -> None:
        super().restart()
        self._open = 0
        """The statement that wrote the last step."""
        self._shown = Shown()

    def evaluates(self, number: int, value: object) -> object:
        site, frame = self._sites[number], sys._getframe(1)
        if not (call := self._calls.get(frame) or self._caller(frame)):
            return value
        if site.assigns:
            call.assigns = site.assigns
        given = None
        if site.kind == "operation":
            given = self._operates(site, id(frame), call, value)
        elif site.kind == "comprehension" and site.role != "kept":
            given = Operand("", self._text(value, site), len(self.steps))
            self._add(call, GIVES + given.text)
        elif site.kind == "variable" and site.role == "kept":
            self._step(call, site.text, {})
        elif site.role == "iterable" or (site.role == "test" and site.kind == "variable"):
            mentioned: dict[str, str] = {}
            self._step(
                call, self._shown.spell(self._operand(site, value), site, mentioned), mentioned
            )
        if parent := site.parent:
            key = id(frame), parent
            if site is parent.operands[0]:
                self._operands[key] = []
            self._operands.setdefault(key, []).append(given or (site, value))
            if site is parent.operands[-1]:
                self._prepare(parent, id(frame), call)
        return value

    def iterates(self, number: int, values: Iterable[object]) -> _Loop:
        return _Loop(self._sites[number], values, type(values) in SEQUENCES)

    def turns(self, line: int, values: Any) -> Iterable[object]:
        loop, frame = values, sys._getframe(1)
        call = self._calls[frame]

        def begin() -> bool:
            self._advance(frame, line).loop = call.loops[line]
            call.label += loop.advance()
            return True

        def drawn(_: bool, value: object) -> object:
            call.assigns = loop.site.assigns
            return value

        return map(drawn, iter(begin, None), loop.values)

    def loops(self, line: int) -> None:
        """What a `for` draws from has steps of its own, which belong to no turn."""
        call = self._advance(sys._getframe(1), line)
        self._numbered += 1
        call.loops[line] = self._numbered
        self._loop_begun = call.statement

    def turn(self, line: int, frame: FrameType | None = None) -> bool:
        frame = sys._getframe(1)
        call = self._calls[frame]
        if call.statement != self._loop_begun:
            self._advance(frame, line)
        call.loop, self._loop_begun = call.loops[line], 0
        return True

    def draws(self, number: int, values: Iterable[object]) -> Iterator[tuple[_Loop, object]]:
        loop = self.iterates(number, ())
        loop.counted = type(values) in SEQUENCES
        return chain(zip(repeat(loop), values), iter(partial(self._ends, loop), None))

    def binds(self, loop: _Loop, *values: object) -> bool:
        bound = {n: self._text(v) for n, v in zip(loop.site.assigns, values, strict=True)}
        self._header(loop, "".join([f" {name}={text}" for name, text in bound.items()]))
        self._shown.sets(bound)
        return True

    def gives_key(self, loop: _Loop, key: object) -> object:
        loop.key = f"{self._text(key)}: "
        return key

    def gives(self, loop: _Loop, value: object) -> object:
        if call := self._caller(sys._getframe(1)):
            text = self._text(value)
            if loop.site.gathers:
                loop.items.append(text)
            self._add(call, ITEM + loop.key + text)
        return value

    def raises(self, frame: FrameType | None = None) -> None:
        super().raises(sys._getframe(1))
        left = _frames_left()
        self._ready = {key: site for key, site in self._ready.items() if key not in left}
        self._operands = {key: held for key, held in self._operands.items() if key[0] not in left}

    def _ends(self, loop: _Loop) -> None:
        items = abridge(f"[{', '.join(loop.items)}]")
        self._header(loop, GIVES + items if loop.site.gathers else "")

    def _header(self, loop: _Loop, outcome: str) -> None:
        if call := self._caller(sys._getframe(2)):
            # A generator that is drawn from in several statements cannot be shortened across them.
            if loop.statement != call.statement:
                self._numbered += 1
                loop.number, loop.statement = self._numbered, call.statement
            self._step(call, loop.advance() or TURN, {}, outcome, loop.number)

    def _caller(self, frame: FrameType | None) -> Call | None:
        """The call that a lambda's or a comprehension's frame works for."""
        while frame and frame not in self._calls:
            frame = frame.f_back
        return frame and self._calls[frame]

    def _prepare(self, site: Site, frame: int, call: Call) -> None:
        """Write the operands down: a later one may have changed an earlier, and so may `site`."""
        operands = self._operands[frame, site]
        operands[:] = [o if type(o) is Operand else self._operand(*o) for o in operands]
        if site.kind == "statement":
            call.assigns = site.assigns
            self._step(call, *self._head(site, frame))
        else:
            self._ready[frame] = site

    def _operates(self, site: Site, frame: int, call: Call, value: object) -> Operand | None:
        self._ready.pop(frame, None)
        kind = type(value)
        if kind not in SCALARS and (kind is range or hasattr(kind, "__next__")):
            # It has no items to show yet, so the operation stands for its value.
            head, mentioned = self._head(site, frame, deferred=bool(site.parent))
            if not site.parent:
                self._step(call, head, mentioned)
            return Operand("", head)
        kept = site.role == "kept" or (site.role == "iterable" and kind in VIEWS)
        text = "" if kept else self._text(value, site)
        if site.own_call and self.steps and self.steps[-1][_HEAD].startswith("< "):
            self._operands.pop((frame, site), None)
            if text.startswith(INDEXED):
                self._step(call, text, {})
        else:
            self._step(call, *self._head(site, frame), text and GIVES + text)
        return Operand("", text, len(self.steps))

    def _head(self, site: Site, frame: int, deferred: bool = False) -> tuple[str, dict[str, str]]:
        """The operation with its operands filled in, and the variables among them."""
        mentioned: dict[str, str] = {}
        texts = ["?"] * len(site.operands)  # A chain of comparisons may end early.
        for index, held in enumerate(self._operands.pop((frame, site), ())):
            operand = held if type(held) is Operand else self._operand(*held)
            follows = operand.step == len(self.steps) and not deferred
            texts[index] = self._shown.spell(operand, site.operands[index], mentioned, follows)
        return site.text.format(*texts), mentioned

    def _operand(self, site: Site, value: object) -> Operand:
        if site.kind == "generator":
            return Operand("", PREVIOUS)
        if site.kind != "variable":
            return Operand("", self._text(value, site))
        nameless = callable(value) or type(value) is ModuleType
        return Operand(site.text, "" if nameless else self._text(value, site))

    def _text(self, value: Any, site: Site | None = None) -> str:
        if type(value) in VIEWS:
            value = list(value)
        text = self._show(value)
        return (site and site.indexed and indexed(value, text)) or abridge(text)

    def _step(
        self, call: Call, head: str, mentioned: dict[str, str], outcome: str = "", loop: int = 0
    ) -> None:
        """The first step of a statement gives its line, as does the first after another call's."""
        if call.statement != self._open:
            head = f"{call.label} {head}" if head else call.label
            loop, call.loop = call.loop or loop, 0
        super().write_step(call, head, {}, loop)
        self.steps[-1].append(outcome)
        self._open, self._shown.near = call.statement, mentioned

    def _add(self, call: Call, outcome: str) -> None:
        if call.statement != self._open:
            self._step(call, "", {})
        self.steps[-1][_OUTCOME] += outcome

    def write_step(self, call: Call, head: str, changes: dict[str, str], loop: int = 0) -> None:
        """For the steps into and out of a call."""
        super().write_step(call, head, changes, loop)
        self._open, self._shown.near = 0, dict(changes)
        if len(self.steps) > 1:  # The question gives the first call's arguments, without names.
            self._shown.sets(changes)

    def _write_statement(self, frame: FrameType, call: Call, note: str) -> None:
        if note and (failed := [key for key in _frames_left() if key in self._ready]):
            site = self._ready[failed[-1]]
            if not site.own_call:
                self._step(call, *self._head(site, failed[-1]))
        changed = self._changes(frame, call)
        # Whether a variable kept its value is harder to foresee than the value.
        assigned = () if note else call.assigns
        changes = {name: abridge(call.seen[name][1]) for name in assigned if name in call.seen}
        changes |= changed
        self._add(call, note)
        self.steps[-1][_CHANGES] = changes
        self._shown.sets(changes)
        call.assigns = ()


def _frames_left() -> list[int]:
    """The ids of the frames that the exception at hand came through, outermost first."""
    return [id(frame) for frame, _ in walk_tb(sys.exc_info()[2])]
