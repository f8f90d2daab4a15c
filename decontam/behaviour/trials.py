"""Drivers that run a training function or script on probes, in each order of arguments."""

import ast
import marshal
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from cruxtune.decontam.behaviour.entries import Wiring, entry_points, with_loose_methods_in_a_class
from cruxtune.decontam.behaviour.metering import FAILED, SECONDS_PER_CALL, Program
from cruxtune.decontam.behaviour.plain_functions import with_plain_functions
from cruxtune.decontam.behaviour.results import digest
from cruxtune.decontam.behaviour.scripts.reading import is_script
from cruxtune.decontam.behaviour.scripts.running import SCRIPT, Script
from cruxtune.io.implied_imports import add_implied_imports
from cruxtune.programs.containment import is_self_contained
from cruxtune.programs.syntax import parse, salvage
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

STEPS = 2500
"""Several times what a probe may cost its benchmark function, since a rewrite can take longer."""
_OVERRUNS_PER_RUN = 6
"""Probes come smallest first, so the rest would overrun too."""

Probes = Callable[[], list[tuple[Any, ...]]]
Result = TypeVar("Result")


class ProbeSet(NamedTuple):
    types: tuple[str, ...]
    """Of each argument."""
    size: int
    packed: str


class Run(NamedTuple):
    probes: int
    """Which of the payload's sets of probes was tried."""
    entry: str
    wiring: Wiring
    results: list[int]

    @property
    def is_script(self) -> bool:
        return self.entry.startswith(SCRIPT)

    def fits(self, probe_sets: Sequence[ProbeSet]) -> bool:
        if not 0 <= self.probes < len(probe_sets):
            return False
        types, size, _ = probe_sets[self.probes]
        passed = sorted(index for index in self.wiring if index is not None)
        return len(self.results) == size and passed == list(range(len(types)))


class Trial(NamedTuple):
    """A run for each set of probes that fits, and each way to call the code."""

    runs: list[Run]
    arguments: list[int]
    """If it is a script, the digests of the values that it assigns."""
    outcomes: list[int]
    """And those of what it makes of them."""


def pack_probes(inputs: Sequence[str]) -> str:
    """Probes as compiled code: parsing them anew for each function would cost more than the run."""
    tuples = ", ".join(f"({text},)" if text else "()" for text in inputs)
    return b64encode(marshal.dumps(compile(f"lambda: [{tuples}]", "", "eval"))).decode()


@cache
def unpack_probes(packed: str) -> Probes:
    """A function that builds the probes afresh, since a call may change its arguments."""
    probes: Probes = eval(marshal.loads(b64decode(packed)), {})
    return probes


def load_module(code: str) -> ast.Module:
    """The tree of `code`, with the usual imports that it has left out."""
    return salvage(add_implied_imports(code, contest=True)) or ast.Module([], [])


def load_program(code: str, entry: str) -> Program:
    """The program in which `entry`, from a `Run`, gives a function."""
    return Script(load_module(code)) if entry.startswith(SCRIPT) else Program(_functions(code))


def _functions(code: str) -> ast.Module:
    return with_loose_methods_in_a_class(with_plain_functions(load_module(code)))


def run_probes(payload: dict[str, Any]) -> Trial | None:
    """A driver. None if the code has no function to call, and is no script that can be run."""
    code, probe_sets, steps = payload["code"], payload["probes"], payload["steps"]
    runs, tree = None, _functions(code)
    if entry_points(tree):
        runs = _runs(Program(tree), probe_sets, steps)
    if is_script(tree := load_module(code)):
        with suppress(SyntaxError, RecursionError):
            script = Script(tree)
            arguments, outcomes = script.run_as_written(4 * STEPS)
            as_script = list(_script_runs(script, probe_sets, steps))
            if runs is not None or as_script or outcomes:
                return Trial([*(runs or ()), *as_script], arguments, outcomes)
    return None if runs is None else Trial(runs, [], [])


def run_together(payload: dict[str, Any]) -> list[list[Run] | None]:
    """A driver like `run_probes` for many programs, since a fork costs more than a screening.

    None is for a program that needs a process to itself: one that is not self-contained, that has
    to be loaded again for each call, that lacks an import, or that has run out of time or memory.
    """
    answers: list[list[Run] | None] = []
    for code in payload["codes"]:
        tree, runs = parse(code), None
        if tree and is_self_contained(tree) and _only_defines_functions(tree):
            with suppress(SyntaxError, RecursionError, OutOfTime):
                program = Program(with_plain_functions(tree), timed=False)
                runs = _quick_runs(program, payload["probes"])
        answers.append(runs)
    return answers


def _only_defines_functions(tree: ast.Module) -> bool:
    """Other top-level statements could use up the batch's time while the program loads."""
    functions = [n for n in tree.body if isinstance(n, ast.FunctionDef) and not n.decorator_list]
    return 0 < len(functions) == len(tree.body)


def _quick_runs(program: Program, probe_sets: list[ProbeSet]) -> list[Run] | None:
    """Setting a timer costs as much as a call, so all calls together get the time of one."""
    try:
        # Loading a program anew for each call would stop the timer.
        if program.stateful:
            return None
        with cpu_limit(SECONDS_PER_CALL):
            runs = _runs(program, probe_sets, STEPS)
        return runs if program.overruns_left and not program.lacks_names else None
    finally:
        program.namespace.clear()


def _runs(program: Program, probe_sets: list[ProbeSet], steps: int) -> list[Run]:
    runs = []
    for entry in entry_points(program.tree):
        call = partial(program.call, compile(entry.reference, "", "eval"))
        wirings = cache(entry.wirings)
        for place, (types, _, packed) in enumerate(probe_sets):
            for wiring in wirings(len(types)):
                results = _results(program, call, wiring, packed, steps, FAILED)
                if any(digests := list(map(digest, results))):
                    runs.append(Run(place, entry.reference, wiring, digests))
    return runs


def _script_runs(script: Script, probe_sets: list[ProbeSet], steps: int) -> Iterator[Run]:
    for place, (types, _, packed) in enumerate(probe_sets):
        for wiring in script.wirings(types):
            results = _results(script, script.outcomes, wiring, packed, steps, list[object]())
            seen = []
            for number, outcome in enumerate(zip_longest(*results, fillvalue=FAILED)):
                if any(digests := list(map(digest, outcome))) and digests not in seen:
                    seen.append(digests)
                    yield Run(place, f"{SCRIPT}({number})", wiring, digests)


def _results(
    program: Program,
    call: Callable[[list[Any], int], Result],
    wiring: Wiring,
    packed: str,
    steps: int,
    untried: Result,
) -> Iterator[Result]:
    enough = program.overruns_left - _OVERRUNS_PER_RUN
    for probe in unpack_probes(packed)():
        if program.overruns_left > enough:
            yield call([None if i is None else probe[i] for i in wiring], steps)
        else:
            yield untried
