"""Drivers that run a training function on probes (test inputs), in each order of arguments."""

import ast
import marshal
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import permutations
from types import CodeType
from typing import Any, NamedTuple
from zlib import crc32

from cruxtune.decontam.behaviour.metering import FAILED, SECONDS_PER_CALL, Program
from cruxtune.programs.containment import is_self_contained
from cruxtune.programs.syntax import parse, salvage
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

NO_RESULT = 0

STEPS = 2500
"""Several times what a probe may cost its benchmark function, since a rewrite can take longer."""
_MAX_ENTRY_POINTS = 6
_PERMUTED_IN_FULL = 4
_COMPOSED = ast.Lambda(ast.arguments([], [], ast.arg("values"), [], [], None, []), ast.Constant(0))
"""Stands for an `f` that is composed of other functions, and so shows no parameters."""

Probes = Callable[[], list[tuple[Any, ...]]]
Wiring = tuple[int | None, ...]
"""For each parameter, which of a probe's values it gets."""


class ProbeSet(NamedTuple):
    arity: int
    size: int
    packed: str


class Run(NamedTuple):
    probes: int
    """Which of the payload's sets of probes was tried."""
    entry: str
    wiring: Wiring
    results: list[int]

    def fits(self, probe_sets: Sequence[ProbeSet]) -> bool:
        if not 0 <= self.probes < len(probe_sets):
            return False
        arity, size, _ = probe_sets[self.probes]
        passed = sorted(index for index in self.wiring if index is not None)
        return len(self.results) == size and passed == list(range(arity))


def pack_probes(inputs: Sequence[str]) -> str:
    """Probes as compiled code: parsing them anew for each function would cost more than the run."""
    tuples = ", ".join(f"({text},)" if text else "()" for text in inputs)
    return b64encode(marshal.dumps(compile(f"lambda: [{tuples}]", "", "eval"))).decode()


@cache
def unpack_probes(packed: str) -> Probes:
    """A function that builds the probes afresh, since a call may change its arguments."""
    probes: Probes = eval(marshal.loads(b64decode(packed)), {})
    return probes


def digest(result: object) -> int:
    if result is FAILED:
        return NO_RESULT
    try:
        return crc32(repr(result).encode()) or 1
    except Exception:
        return NO_RESULT


def run_probes(payload: dict[str, Any]) -> list[Run] | None:
    """A driver. A run for each set of probes that fits, and each way to call a function.

    None if the code has no function to call.
    """
    return _runs(Program(salvage(payload["code"])), payload["probes"])


def run_together(payload: dict[str, Any]) -> list[list[Run] | None]:
    """A driver like `run_probes` for many programs, since a fork costs more than a screening.

    None is for a program that needs a process to itself: one that is not self-contained, that has
    to be loaded again for each call, or that has run out of time or memory.
    """
    answers: list[list[Run] | None] = []
    for code in payload["codes"]:
        tree, runs = parse(code), None
        if tree and is_self_contained(tree) and _only_defines_functions(tree):
            with suppress(SyntaxError, RecursionError, OutOfTime):
                runs = _quick_runs(Program(tree, timed=False), payload["probes"])
        answers.append(runs)
    return answers


def _only_defines_functions(tree: ast.Module) -> bool:
    """Other top-level statements could use up the batch's time while the program loads."""
    return all(isinstance(node, ast.FunctionDef) and not node.decorator_list for node in tree.body)


def _quick_runs(program: Program, probe_sets: list[ProbeSet]) -> list[Run] | None:
    """Setting a timer costs as much as a call, so all calls together get the time of one."""
    try:
        # Loading a program anew for each call would stop the timer.
        if program.stateful:
            return None
        with cpu_limit(SECONDS_PER_CALL):
            runs = _runs(program, probe_sets)
        return runs if program.overruns_left else None
    finally:
        program.namespace.clear()


def _runs(program: Program, probe_sets: list[ProbeSet]) -> list[Run] | None:
    entries = _entry_points(program.tree)
    runs = []
    for entry, node in entries[-_MAX_ENTRY_POINTS:]:
        function = compile(entry, "", "eval")
        wirings = {arity: _wirings(node, arity) for arity in {each[0] for each in probe_sets}}
        for place, (arity, _, packed) in enumerate(probe_sets):
            for wiring in wirings[arity]:
                digests = _run(program, function, wiring, unpack_probes(packed))
                if any(digests):
                    runs.append(Run(place, entry, wiring, digests))
    return runs if entries else None


def _run(program: Program, function: CodeType, wiring: Wiring, probes: Probes) -> list[int]:
    return [
        digest(program.call(function, [None if i is None else probe[i] for i in wiring], STEPS))
        for probe in probes()
    ]


def _entry_points(tree: ast.Module) -> list[tuple[str, ast.FunctionDef | ast.Lambda]]:
    """The entry points: each function or method that no other calls, and `f`, which comes last."""
    found: dict[str, ast.FunctionDef | ast.Lambda] = {}
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name):
                found[name] = node
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                found[name] = function
            case ast.Assign(targets=[ast.Name(id="f")], value=ast.Call() | ast.Attribute()):
                found.setdefault("f", _COMPOSED)
            case ast.ClassDef():
                for method in node.body:
                    if isinstance(method, ast.FunctionDef) and not method.name.startswith("__"):
                        if method.args.args and method.args.args[0].arg in ("self", "cls"):
                            del method.args.args[0]
                        found[f"{node.name}().{method.name}"] = method
    if len(found) < 2:
        return list(found.items())
    # What a `main()` or a test calls is no helper, and they themselves can take no probe.
    taking = {name: node for name, node in found.items() if _takes_arguments(node)}
    used = {name for own, node in taking.items() for name in _mentions(node) - {own}}
    names = [name for name in found if name == "f" or name not in used] or list(found)
    names.sort(key=lambda name: (name == "f", name in taking))
    return [(name, found[name]) for name in names]


def _takes_arguments(node: ast.FunctionDef | ast.Lambda) -> bool:
    return bool(node.args.posonlyargs or node.args.args or node.args.vararg)


@cache
def _mentions(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def _wirings(node: ast.FunctionDef | ast.Lambda, arity: int) -> list[Wiring]:
    names = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
    required = len(names) - len(node.args.defaults)
    if required <= arity <= len(names):
        return list(_orders(arity))
    if node.args.vararg and arity > len(names):
        return [tuple(range(arity))]
    if arity > required:
        return []
    used = [name for name in names[:required] if name in _mentions(node)]
    if len(used) != arity:
        return []
    return [
        tuple(order[used.index(name)] if name in used else None for name in names[:required])
        for order in _orders(arity)
    ]


def _orders(arity: int) -> Iterator[tuple[int, ...]]:
    if arity <= _PERMUTED_IN_FULL:
        yield from permutations(range(arity))
        return
    straight = tuple(range(arity))
    yield straight[::-1]
    yield from (straight[turn:] + straight[:turn] for turn in range(arity))
