"""The functions that a row's code defines, and which of them a sample calls."""

import ast
from functools import lru_cache

from cruxtune.programs.syntax import parse

MAX_SOURCE_CHARS = 100_000
"""For the code and for the input, each."""


def entry_function(code: str) -> str:
    """`f` if the code defines it or does not parse, else its last top-level function."""
    if code.startswith("def f("):
        return "f"
    names = list(definitions(code))
    return "f" if "f" in names or not names else names[-1]


@lru_cache(maxsize=64)
def definitions(code: str) -> dict[str, ast.FunctionDef]:
    """Top-level functions by name, the one defined last at the end."""
    functions = [node for node in statements(code) if isinstance(node, ast.FunctionDef)]
    last = {node.name: node for node in functions}
    return {node.name: node for node in functions if last[node.name] is node}


def parameter_counts(code: str, name: str) -> tuple[int, int]:
    """How many positional parameters the function has: those without a default, and all."""
    if (definition := definitions(code).get(name)) is None:
        return 0, 0
    count = len(definition.args.posonlyargs + definition.args.args)
    return count - len(definition.args.defaults), count


def statements(source: str) -> list[ast.stmt]:
    """None at all if `source` does not parse or is over the limit."""
    tree = parse(source) if len(source) <= MAX_SOURCE_CHARS else None
    return tree.body if tree else []
