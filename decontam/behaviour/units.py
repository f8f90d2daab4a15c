"""Split a source file into its functions and methods, each with only the code that it needs.

A whole file takes long to load, may do anything while it loads, and has too many entry points.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import cache

from cruxtune.decontam.behaviour.entries import mentions
from cruxtune.decontam.behaviour.scripts.reading import is_script
from cruxtune.decontam.corpus.screening import MOST_INLINED, MOST_RUN, is_crowded
from cruxtune.decontam.fingerprints import TELLING_SHINGLES, canonical_fingerprint
from cruxtune.programs.canonical.form import Function, Scope, as_function, canonical_form
from cruxtune.programs.syntax import salvage

_FEW_FUNCTIONS = 3
_SHORT_CHARS = 3000
_MOST_LINES = 300
"""A function that needs more code than this is no copy of a benchmark's."""

_mentions = cache(mentions)


def is_one_unit(code: str) -> bool:
    return len(code) <= _SHORT_CHARS and code.count("def ") <= _FEW_FUNCTIONS


def split_units(code: str) -> list[tuple[str, str]]:
    """A driver. Each unit's source and its function's name. A script is one too, with no name."""
    tree = salvage(code) or ast.Module([], [])
    providers, crowded = _providers(tree.body), is_crowded(code)
    units: list[tuple[str, str]] = []
    for target in _targets(tree.body):
        if len(units) == MOST_RUN:
            break
        reached = set(_reached(target, providers))
        needed = [n for n in tree.body if n in reached and not _has_same_name(n, target)]
        function = as_function(target.body[-1] if isinstance(target, ast.ClassDef) else target)
        with suppress(RecursionError):
            if _lines([*needed, target]) > _MOST_LINES or (crowded and _is_idiom(function, needed)):
                continue
            source = "\n".join(map(ast.unparse, [*needed, target]))
            units.append((source, function.name if function else ""))
    return [*units, (code, "")] if is_script(tree) and _lines(tree.body) <= _MOST_LINES else units


def _is_idiom(function: Function | None, needed: list[ast.stmt]) -> bool:
    if function is None:
        return False
    form = canonical_form(function, Scope(needed, MOST_INLINED))
    return len(canonical_fingerprint(form).shingles) < TELLING_SHINGLES


def _targets(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Each function that returns a value, and for each such method a class cut down to it."""
    for node in body:
        match node:
            case ast.FunctionDef() if _returns_a_value(node):
                yield node
            case ast.Assign(value=ast.Lambda()) | ast.Assign([ast.Name("f")]):
                yield node
            case ast.ClassDef():
                members = _providers(node.body, prefix=".")
                for method in node.body:
                    if isinstance(method, ast.FunctionDef) and _returns_a_value(method):
                        yield _cut_down(node, method, members)


def _cut_down(
    owner: ast.ClassDef, method: ast.FunctionDef, members: dict[str, list[ast.stmt]]
) -> ast.ClassDef:
    roots = [method, *members.get(".__init__", ())]
    needed = {*roots, *(node for root in roots for node in _reached(root, members))}
    # A static method is called through the name of its class.
    named = {f".{n.attr}" for n in ast.walk(method) if _is_attribute_of(n, owner.name)}  # type: ignore[attr-defined]
    needed.update(node for name in named for node in members.get(name, ()))
    cut = copy(owner)
    cut.body = [node for node in owner.body if node in needed and node is not method] + [method]
    return cut


def _providers(body: list[ast.stmt], prefix: str = "") -> dict[str, list[ast.stmt]]:
    """By name, the statements that bind or fill it. `*` stands for imports of all names."""
    providers = defaultdict(list)
    for statement in body:
        for name in set(_provided(statement)):
            providers[prefix + name].append(statement)
    return dict(providers)


def _provided(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
            yield name
        case ast.alias(name, other):
            yield other or name.partition(".")[0]
        case ast.Subscript(ast.Name(name), _, ast.Store()):
            yield name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "add" | "update"))):
            yield name
        case ast.If(ast.Compare(ast.Name("__name__"))) | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _provided(child)


def _reached(start: ast.stmt, providers: dict[str, list[ast.stmt]]) -> list[ast.stmt]:
    reached, seen = [start], {start}
    for node in reached:
        for name in {"*"} | _free_names(node):
            fresh = [each for each in providers.get(name, ()) if each not in seen]
            seen.update(fresh)
            reached += fresh
        if len(reached) > _MOST_LINES:
            break
    return reached[1:]


@cache
def _free_names(node: ast.stmt) -> set[str]:
    """What a statement reads from its module, near enough: one function's locals hide no others."""
    if isinstance(node, ast.ClassDef):
        outside = (*node.bases, *node.decorator_list)
        return set().union(*map(_mentions, outside), *map(_free_names, node.body))
    if not isinstance(node, ast.FunctionDef):
        return _mentions(node)
    local, shared = set(), set()
    for child in ast.walk(node):
        match child:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                local.add(name)
            case ast.Global(names):
                shared.update(names)
    return _mentions(node) - (local - shared)


def _returns_a_value(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))


def _is_attribute_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == name


def _has_same_name(node: ast.stmt, target: ast.stmt) -> bool:
    """A class that names itself would otherwise come whole, beside its cut-down copy."""
    return isinstance(node, ast.ClassDef) and node.name == getattr(target, "name", None)


def _lines(body: Iterable[ast.stmt]) -> int:
    return sum(
        _lines(n.body) if isinstance(n, ast.ClassDef) else (n.end_lineno or 0) - n.lineno + 1
        for n in body
    )
