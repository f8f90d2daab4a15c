"""The one rule for which untrusted programs may share a sandboxed process.

A fork costs more than most programs do, so programs run in batches where that can change no
result. The rule admits a program that computes only with its own values. Such a program cannot
read or change what another sees, leave code behind that runs later, or catch the exception with
which a limit on time or memory stops it.

It can still loop for ever or fill the memory. So it needs the sandbox, and a program that meets a
limit in a batch has to be run again alone.
"""

import ast
import builtins
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from cruxtune.programs.syntax import parse


def public_attributes(*kinds: type) -> frozenset[str]:
    return frozenset(name for kind in kinds for name in dir(kind) if not name.startswith("_"))


HARMLESS_BUILTINS = frozenset(
    {
        "abs", "all", "any", "ascii", "bin", "bool", "bytearray", "bytes", "callable", "chr",
        "complex", "dict", "divmod", "enumerate", "filter", "float", "format", "frozenset", "hash",
        "hex", "int", "isinstance", "iter", "len", "list", "map", "max", "min", "next",
        "object", "oct", "ord", "pow", "print", "range", "repr", "reversed", "round", "set",
        "slice", "sorted", "str", "sum", "tuple", "zip",
    }
)  # fmt: skip
"""None gives a namespace, a frame, a module or `type`. The strict rules allow these in an answer,
so a change here changes scores."""

VALUE_ATTRIBUTES = public_attributes(
    str, bytes, bytearray, int, float, complex, tuple, range, list, dict, set, frozenset
)

# Not the timer's exception, which is a `BaseException`, nor those for running out of memory or
# stack, since how much is left differs between a batch and a process of one's own.
_CATCHABLE_ERRORS = frozenset(
    name
    for name, kind in vars(builtins).items()
    if isinstance(kind, type)
    and issubclass(kind, Exception)
    and not (issubclass(MemoryError, kind) or issubclass(RecursionError, kind))
)
_OTHER_BUILTINS = vars(builtins).keys() - HARMLESS_BUILTINS - _CATCHABLE_ERRORS - {"_"}
_REFUSED_NODES = frozenset(
    {
        ast.Import, ast.ImportFrom,
        # These can leave code behind that runs when an object is collected.
        ast.ClassDef, ast.AsyncFunctionDef, ast.Yield, ast.YieldFrom,
        # `case object(name=x)` reads any attribute.
        ast.MatchClass,
    }
)  # fmt: skip
_STATELESS_MODULES = frozenset(
    {
        "bisect", "collections", "copy", "fractions", "functools", "heapq", "itertools", "json",
        "math", "operator", "re", "statistics", "string", "textwrap", "typing",
    }
)  # fmt: skip
_REACHING_OUT = frozenset(
    {"delattr", "eval", "exec", "getattr", "globals", "id", "locals", "open", "setattr", "vars"}
)
_FIELD_WITH_LOOKUP = re.compile(r"\{[^}:]*[.\[]")


@lru_cache(maxsize=256)
def may_share_process(source: str) -> bool:
    """Whether `source` parses and is self-contained.

    A function comes with many calls, so it is quicker to ask about it and each call separately.
    """
    tree = parse(source)
    return tree is not None and is_self_contained(tree)


def leaves_no_state(source: str) -> bool:
    """Whether calls of this one program, each in a fresh namespace, may follow one another.

    This looser rule admits classes, generators and modules that keep no state. A program that
    sets out to defeat it can, but then spoils only its own results.
    """
    if (tree := parse(source)) is None:
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names) if any(n.name not in _STATELESS_MODULES for n in names):
                return False
            case ast.ImportFrom(module=module) if module not in _STATELESS_MODULES:
                return False
            case ast.Name(id=name) if name in _REACHING_OUT or name.startswith("__"):
                return False
            case ast.Attribute(value=ast.Name(id="self")) | ast.Attribute(attr="__init__"):
                pass
            case ast.Attribute(attr=name, ctx=use) if type(use) is not ast.Load or name[0] == "_":
                return False
    return True


def is_self_contained(tree: ast.AST) -> bool:
    """The rule, on a syntax tree, in which Python has already NFKC-normalised the identifiers."""
    # `ast.walk` is slower, and skips the names that are plain strings.
    nodes: list[Any] = [tree]
    for node in nodes:
        kind: type = type(node)
        if kind is ast.Constant:
            continue
        if kind in _REFUSED_NODES or (kind in _CHECKS and not _CHECKS[kind](node)):
            return False
        for field in _child_fields(kind):
            child = getattr(node, field)
            if type(child) is list:
                nodes += child
            elif child is not None:
                nodes.append(child)
    return True


def _is_harmless_name(node: ast.Name) -> bool:
    if node.id in _OTHER_BUILTINS or node.id.startswith("__"):
        return False
    return node.id not in _CATCHABLE_ERRORS or type(node.ctx) is ast.Load


def _may_be_bound(name: str) -> bool:
    """For the names that a tree holds as plain strings: of a `def`, a parameter, an `as`."""
    return name not in _CATCHABLE_ERRORS and not name.startswith("__")


def _reads_a_value(node: ast.Attribute) -> bool:
    if node.attr not in VALUE_ATTRIBUTES or type(node.ctx) is not ast.Load:
        return False
    if node.attr not in ("format", "format_map"):
        return True
    # A template such as "{0.gi_frame.f_back}" follows any attribute, so it has to be a literal.
    template = node.value
    return isinstance(template, ast.Constant) and not _FIELD_WITH_LOOKUP.search(str(template.value))


def _lets_limits_through(node: ast.Try) -> bool:
    """An `except` of anything but an exception class replaces the exception with a `TypeError`.

    That is also why a program may not rebind the names of those classes.
    """
    caught = [
        kind
        for handler in node.handlers
        for kind in (handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type])
    ]
    return not node.finalbody and all(
        isinstance(kind, ast.Name) and kind.id in _CATCHABLE_ERRORS for kind in caught
    )


_CHECKS: dict[type, Callable[[Any], bool]] = {
    ast.Name: _is_harmless_name,
    str: _may_be_bound,
    ast.Attribute: _reads_a_value,
    ast.Try: _lets_limits_through,
    ast.TryStar: _lets_limits_through,
}


@cache
def _child_fields(kind: type) -> tuple[str, ...]:
    if kind is ast.Name:
        return ()
    leaves = ("ctx", "op", "ops", "attr")
    return tuple(name for name in getattr(kind, "_fields", ()) if name not in leaves)
