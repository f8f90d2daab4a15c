"""The words that outlast most rewrites of a function: its methods, built-ins and literals."""

import ast
from contextlib import suppress

from cruxtune.decontam.behaviour.scripts.hooks import ARGUMENT, callee
from cruxtune.decontam.behaviour.scripts.reading import is_script, read_script
from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import salvage

_SHARE = 0.5
_FEWEST = 3
"""Any longer function may happen to have one or two given words."""
_LARGEST = 10**12
"""Python refuses to print an integer of thousands of digits."""


def vocabulary(code: str) -> frozenset[str]:
    """Docstrings and what is only printed are left out."""
    return _words(salvage(code) or ast.Pass())


def vocabularies(code: str) -> set[frozenset[str]]:
    """For a script also with what it prints, and without however many constants are arguments."""
    tree = salvage(code) or ast.Module([], [])
    found = {_words(tree)}
    if is_script(tree):
        with suppress(RecursionError):
            reading = read_script(tree)
            found.add(words := _words(reading.tree) - {"'__main__'"})
            for slot in reversed(reading.slots):
                found.add(words := words | _words(slot.source))
    return found


def _words(tree: ast.AST) -> frozenset[str]:
    words = set()
    pending = [tree]
    for node in pending:
        match node:
            case ast.Expr(ast.Constant()) | ast.Call(ast.Name("print")):
                continue
            case ast.Call() if callee(node) == ARGUMENT:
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
