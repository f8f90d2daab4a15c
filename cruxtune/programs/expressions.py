"""Find and inspect the expression in a model's answer: its end, its value and the names it reads.

Nothing is run. The parsing itself, and the repair of whole programs, is in `syntax`.
"""

import ast
import dis
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import TypeGuard

from cruxtune.programs.syntax import PARSE_ERRORS, parse, try_parse

NOT_LITERAL = object()

_TOKEN = re.compile(
    r"""
      (?P<string> '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
                | '(?!'')(?:\\.|[^\\'\n])*+' | "(?!"")(?:\\.|[^\\"\n])*+" )
    | (?P<broken> (?:'''|\"\"\").* | ['"][^\n]* )
    | (?P<markup> ` | \[/?(?:ANSWER|PYTHON)\] | \[/(?i:answer)\] | </\w+> | <\|\w+\|> )
    | (?P<comment> \#[^\n]* )
    | (?P<continuation> \\\r?\n )
    | (?P<open> [(\[{] )
    | (?P<close> [)\]}] )
    | (?P<newline> \n )
    """,
    re.VERBOSE | re.DOTALL,
)


def end_of_line(text: str, start: int = 0) -> int:
    """Where the logical line that begins at `start` ends.

    Strings and brackets carry a line on. A comment, a backtick or a tag ends it.
    """
    depth = 0
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup
        depth += (kind == "open") - (kind == "close")
        if kind == "broken" or depth < 0:
            return token.end()
        if kind == "markup" or (kind in ("comment", "newline") and depth == 0):
            return token.start()
    return len(text)


def mask_strings(text: str) -> str:
    """`text` at the same length, with nothing left inside its strings to mistake for prose."""
    return _TOKEN.sub(lambda token: "'" * len(token[0]) if token["string"] else token[0], text)


def parse_statements(source: str) -> list[ast.stmt] | None:
    tree = parse(source)
    return None if tree is None else tree.body


@lru_cache(maxsize=1024)
def parse_expression(source: str) -> ast.expr | None:
    """The tree of `source`, which callers share and so must not change."""
    tree = try_parse(source, "eval")
    return tree.body if isinstance(tree, ast.Expression) else None


def literal_value(node: ast.expr | None) -> object:
    """The value of a literal, else `NOT_LITERAL`."""
    try:
        return NOT_LITERAL if node is None else ast.literal_eval(node)
    except (*PARSE_ERRORS, TypeError, OverflowError):
        return NOT_LITERAL


def is_literal(node: ast.expr | None) -> bool:
    return literal_value(node) is not NOT_LITERAL


def is_call_of(node: ast.AST | None, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def same_expression(node: ast.expr, source: str) -> bool:
    """Whether `node` is `source`, but for spaces, quotes and redundant parentheses."""
    other = parse_expression(source)
    try:
        return other is not None and ast.dump(node) == ast.dump(other)
    except PARSE_ERRORS:
        return False


def global_names(source: str | ast.expr) -> set[str] | None:
    """The globals and builtins that a module or an expression reads. None if it does not compile.

    The compiler is asked, since it alone knows every rule of scope in this version of Python.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            if isinstance(source, str):
                code = compile(source, "<code>", "exec", dont_inherit=True)
            else:
                code = compile(ast.Expression(source), "<answer>", "eval", dont_inherit=True)
    except PARSE_ERRORS:
        return None
    return {step.argval for step in _bytecode(code) if step.opname in ("LOAD_NAME", "LOAD_GLOBAL")}


def _bytecode(code: CodeType) -> Iterator[dis.Instruction]:
    pending = [code]
    while pending:
        code = pending.pop()
        pending += (value for value in code.co_consts if isinstance(value, CodeType))
        yield from dis.get_instructions(code)
