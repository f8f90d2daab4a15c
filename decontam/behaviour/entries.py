"""The functions and methods of a program that can take a probe, and the ways to pass it."""

import ast
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

Wiring = tuple[int | None, ...]
"""For each parameter, which of a probe's values it gets."""

_MAX_ENTRY_POINTS = 6
_PERMUTED_IN_FULL = 4
_COMPOSED = ast.Lambda(ast.arguments([], [], ast.arg("values"), [], [], None, []), ast.Constant(0))
"""Stands for an `f` that is composed of other functions, and so shows no parameters."""


class Entry(NamedTuple):
    name: str
    reference: str
    """An expression that gives the function."""
    node: ast.FunctionDef | ast.Lambda
    parameters: list[str]
    constructed: int = 0
    """How many of the parameters go to the constructor of its class."""

    @property
    def takes_arguments(self) -> bool:
        return bool(self.parameters or self.node.args.vararg)

    def wirings(self, arity: int) -> list[Wiring]:
        names = self.parameters
        required = len(names) - len(self.node.args.defaults)
        if required <= arity <= len(names):
            return list(_orders(arity))
        if self.node.args.vararg and arity > len(names):
            return [tuple(range(arity))]
        if arity > required:
            return []
        read = mentions(self.node).union(names[: self.constructed])
        used = [name for name in names[:required] if name in read]
        if len(used) != arity:
            return []
        return [
            tuple(order[used.index(name)] if name in used else None for name in names[:required])
            for order in _orders(arity)
        ]


def entry_points(tree: ast.Module) -> list[Entry]:
    """Each function or method that no other calls, and `f`, which comes last."""
    found = list({entry.reference: entry for entry in _definitions(tree)}.values())
    if len(found) < 2:
        return found
    # What a `main()` or a test calls is no helper, and they themselves can take no probe.
    used = {name for e in found if e.takes_arguments for name in mentions(e.node) - {e.name}}
    entries = [entry for entry in found if entry.name == "f" or entry.name not in used] or found
    entries.sort(key=lambda entry: (entry.name == "f", entry.takes_arguments))
    return entries[-_MAX_ENTRY_POINTS:]


def with_loose_methods_in_a_class(tree: ast.Module) -> ast.Module:
    """A method is often quoted without its class, and may call itself through `self`."""
    loose: list[ast.stmt] = [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and _parameters(node)[:1] in (["self"], ["cls"])
    ]
    if not loose:
        return tree
    owner = ast.copy_location(ast.ClassDef("__Owner__", [], [], loose, []), loose[0])
    return ast.Module([*(node for node in tree.body if node not in loose), owner], [])


def mentions(node: ast.AST) -> set[str]:
    """The variables that it names, and the attributes of `self` with a dot before them."""
    names = set()
    for child in ast.walk(node):
        match child:
            case ast.Name(name):
                names.add(name)
            case ast.Attribute(ast.Name("self" | "cls"), name):
                names.add(f".{name}")
    return names


def _definitions(tree: ast.Module) -> Iterator[Entry]:
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name):
                yield Entry(name, name, node, _parameters(node))
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                yield Entry(name, name, function, _parameters(function))
            case ast.Assign(targets=[ast.Name(id="f")], value=ast.Call() | ast.Attribute()):
                if not any(isinstance(n, ast.FunctionDef) and n.name == "f" for n in tree.body):
                    yield Entry("f", "f", _COMPOSED, [])
            case ast.ClassDef():
                yield from _methods(node)


def _methods(owner: ast.ClassDef) -> Iterator[Entry]:
    methods = {node.name: node for node in owner.body if isinstance(node, ast.FunctionDef)}
    stored: list[str] = []
    if constructor := methods.get("__init__"):
        given = _parameters(constructor)
        stored = given[1 : len(given) - len(constructor.args.defaults)]
    for name, method in methods.items():
        own, count = _parameters(method), len(stored)
        decorators = {name for each in method.decorator_list for name in mentions(each)}
        if name.startswith("__") and name != "__call__":
            continue
        if "classmethod" in decorators:
            yield Entry(f".{name}", f"{owner.name}.{name}", method, own[1:])
        elif own[:1] != ["self"]:
            yield Entry(f".{name}", f"{owner.name}.{name}", method, own)
        elif stored:
            call = f"lambda *v: {owner.name}(*v[:{count}]).{name}(*v[{count}:])"
            yield Entry(f".{name}", call, method, stored + own[1:], count)
        else:
            yield Entry(f".{name}", f"{owner.name}().{name}", method, own[1:])


def _parameters(node: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]


def _orders(arity: int) -> Iterator[tuple[int, ...]]:
    if arity <= _PERMUTED_IN_FULL:
        yield from permutations(range(arity))
        return
    straight = tuple(range(arity))
    yield straight[::-1]
    yield from (straight[turn:] + straight[:turn] for turn in range(arity))
