"""The words that outlast most rewrites of a function: its methods, built-ins and literals."""

import ast

from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import salvage

_SHARE = 0.5
_FEWEST = 3
"""Any longer function may happen to have one or two given words."""
_LARGEST = 10**12
"""Python refuses to print an integer of thousands of digits."""


def vocabulary(code: str) -> frozenset[str]:
    """Docstrings and what is only printed are left out."""
    words = set()
    pending: list[ast.AST] = [salvage(code) or ast.Pass()]
    for node in pending:
        match node:
            case ast.Expr(ast.Constant()) | ast.Call(ast.Name("print")):
                continue
            case ast.Call(ast.Name(name)) if name in BUILTINS:
                words.add(name)
            case ast.Attribute(attr=name):
                words.add(f".{name}")
            case ast.Constant(value) if not isinstance(value, int) or value < _LARGEST:
                words.add(repr(value))
        pending += ast.iter_child_nodes(node)
    return frozenset(words)


def overlap(function: frozenset[str], item: frozenset[str]) -> bool:
    """Whether the two share at least half of their words, or the function has all the item's."""
    shared = len(function & item)
    if shared == len(item) >= _FEWEST:
        return True
    return shared > 0 and shared >= _SHARE * len(function | item)
