"""Run a script many times inside the sandbox, each time with a probe's values as its arguments."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from cruxtune.decontam.behaviour.entries import Wiring
from cruxtune.decontam.behaviour.metering import FAILED, Program, compile_module, meter
from cruxtune.decontam.behaviour.results import digest
from cruxtune.decontam.behaviour.scripts.hooks import ARGUMENT, FINISH, INNER, SHOW
from cruxtune.decontam.behaviour.scripts.reading import read_script
from cruxtune.sandbox.guest import is_plain

SCRIPT = "__script__"
"""`__script__(n)` is the script as a function that returns its nth outcome, or with None all."""

_MOST_WIRINGS = 24
_ANY = "any"
_ALIKE = {"bool": "int", "float": "int", "tuple": "list", "ellipsis": _ANY}
"""`...` stands in the place of a value that was left out."""


class Script(Program):
    """A slot that gets None keeps the script's own value."""

    def __init__(self, tree: ast.Module) -> None:
        reading = read_script(tree)
        meter(reading.tree.body)
        self._code = compile_module(reading.tree)
        self._slots, self._variables = reading.slots, reading.variables
        self._given: Sequence[Any] = ()
        self._shown: list[list[object]] = []
        """For each `print`, the values inside what it prints, innermost first, then the whole."""
        self._inner: list[object] = []
        self._noted: dict[int, tuple[str, int]] | None = None
        self._kinds: dict[int, str] = {}
        super().__init__(None)
        self.namespace[SCRIPT] = lambda outcome: partial(self._outcome, outcome)

    def outcomes(self, values: Sequence[Any], steps: int) -> list[object]:
        """Each value that may be the result. There are none if the script fails."""
        found = self.call(_ALL_OUTCOMES, values, steps)
        return found if isinstance(found, list) else []

    def run_as_written(self, steps: int) -> tuple[list[int], list[int]]:
        """The digests of its own arguments, and of its outcomes on them."""
        noted = self._noted = {}
        outcomes = self.outcomes([None] * len(self._slots), steps)
        self._noted, self._kinds = None, {place: kind for place, (kind, _) in noted.items()}
        return [found for _, found in noted.values()], list(filter(None, map(digest, outcomes)))

    def wirings(self, types: Sequence[str]) -> list[Wiring]:
        """After `run_as_written`: the ways to put values of these types in slots that suit them."""
        kinds = [_kind(name.split()[0]) for name in types]
        return [
            tuple(
                places.index(slot) if slot in places else None for slot in range(len(self._slots))
            )
            for places in islice(self._places(kinds, ()), _MOST_WIRINGS)
        ]

    def _places(self, kinds: list[str], taken: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        if len(taken) == len(kinds):
            yield taken
            return
        reads = any(slot.is_read for slot in self._slots)
        for place in range(len(self._slots) if len(kinds) <= len(self._slots) else 0):
            kind = self._kinds.get(place, _ANY if reads else None)
            if place not in taken and kind in (_ANY, kinds[len(taken)]):
                yield from self._places(kinds, (*taken, place))

    def _outcome(self, number: int | None, *values: object) -> object:
        self._given, self._shown, self._inner = values, [], []
        hooks = {
            ARGUMENT: self._argument,
            SHOW: self._show,
            INNER: self._note,
            FINISH: self._finish,
        }
        module = self.namespace | hooks | {"__name__": "__main__"}
        try:
            exec(self._code, module)
        except SystemExit as ending:
            if ending.code:
                raise
        shown = self._shown or [[FAILED, FAILED]]
        first, last = shown[0], shown[-1]
        each = [layers[0] for layers in shown] if len(shown) > 1 else FAILED
        variables = (module.get(name, FAILED) for name in self._variables)
        outcomes = [last[0], last[1], last[-2], last[-1], first[0], first[-2], each, *variables]
        return outcomes if number is None else outcomes[number]

    def _argument(self, place: int, as_written: Callable[[object], object]) -> object:
        value, slot = self._given[place], self._slots[place]
        if value is not None:
            return as_written(value) if slot.takes_text and isinstance(value, str) else value
        if slot.is_read:
            # Contests give the length of a list on the line before it.
            return next((len(v) for v in self._given[place:] if isinstance(v, list | str)), 1)
        value = as_written(None)
        if self._noted is not None:
            kind = type(value).__name__ if value is ... or is_plain(value) else "Verbatim"
            self._noted.setdefault(place, (_kind(kind), digest(value)))
        return value

    def _note(self, value: object) -> object:
        self._inner.append(value)
        return value

    def _show(self, *values: object) -> None:
        whole = values[0] if len(values) == 1 else values
        self._shown.append([*(self._inner or [whole]), whole])
        self._inner = []

    def _finish(self, value: object) -> None:
        self._show(value)
        raise SystemExit


_ALL_OUTCOMES = compile(f"{SCRIPT}(None)", "", "eval")


def _kind(type_name: str) -> str:
    return _ALIKE.get(type_name, type_name)
