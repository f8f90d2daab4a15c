"""Drivers that try a training function on probes, with its arguments in every likely order."""

import ast
import marshal
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import permutations
from types import CodeType
from typing import Any
from zlib import crc32

from cruxtune.decontam.metering import FAILED, Program

NO_RESULT = 0

_STEPS = 2500
"""Several times what a probe may cost its benchmark function, since a rewrite can take longer."""
_ENTRIES = 6
_PERMUTED_IN_FULL = 4

Probes = Callable[[], list[tuple[Any, ...]]]
Wiring = tuple[int | None, ...]
"""For each parameter, which of a probe's values it gets."""


def pack_probes(inputs: Sequence[str]) -> str:
    """Probes as compiled code: parsing them anew for each function would cost more than the run."""
    tuples = ", ".join(f"({text},)" if text else "()" for text in inputs)
    return b64encode(marshal.dumps(compile(f"lambda: [{tuples}]", "", "eval"))).decode()


def unpack_probes(packed: str) -> Probes:
    """A function that makes the probes afresh, since a call may change its arguments."""
    probes: Probes = eval(marshal.loads(b64decode(packed)), {})
    return probes


def digest(result: object) -> int:
    if result is FAILED:
        return NO_RESULT
    try:
        return crc32(repr(result).encode()) or 1
    except Exception:
        return NO_RESULT


def run_probes(payload: dict[str, Any]) -> list[tuple[int, list[int]]] | None:
    """A driver. For each set of probes that fits and each way to call: its place and the digests.

    None if the code has no function to call.
    """
    program = Program(payload["code"])
    entries = [(compile(call, "", "eval"), node) for call, node in _entries(program.tree)]
    runs = []
    for function, node in entries[-_ENTRIES:]:
        for place, (arity, packed) in enumerate(payload["probes"]):
            wirings = _wirings(node, arity)
            probes = unpack_probes(packed) if wirings else list
            for wiring in wirings:
                digests = _run(program, function, wiring, probes)
                if any(digests):
                    runs.append((place, digests))
    return runs if entries else None


def _run(program: Program, function: CodeType, wiring: Wiring, probes: Probes) -> list[int]:
    return [
        digest(program.call(function, [None if i is None else probe[i] for i in wiring], _STEPS))
        for probe in probes()
    ]


def _entries(tree: ast.Module) -> list[tuple[str, ast.FunctionDef | ast.Lambda]]:
    """An expression for `f` and for each function or method that no other one uses, `f` last."""
    found: dict[str, ast.FunctionDef | ast.Lambda] = {}
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name):
                found[name] = node
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                found[name] = function
            case ast.ClassDef():
                for method in node.body:
                    if isinstance(method, ast.FunctionDef) and not method.name.startswith("__"):
                        if method.args.args and method.args.args[0].arg in ("self", "cls"):
                            del method.args.args[0]
                        found[f"{node.name}().{method.name}"] = method
    used = {name for own, node in found.items() for name in _mentions(node) - {own}}
    names = [name for name in found if name == "f" or name not in used] or list(found)
    return [(name, found[name]) for name in sorted(names, key=lambda name: name == "f")]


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
