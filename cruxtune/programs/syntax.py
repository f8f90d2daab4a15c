"""Parse untrusted source into a syntax tree, with no exception or warning for bad code.

`expressions` builds on this to find and inspect the expression in a model's answer.
"""

import ast
import re
import textwrap
import warnings
from typing import Literal

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
"""Besides `SyntaxError`: a null byte or a lone surrogate, and nesting too deep for the parser."""

_FENCED = re.compile(r"^\s*```[^\n]*\n(.*?)(?:^\s*```|\Z)", re.DOTALL | re.MULTILINE)
_REPAIRS = 8
_ALL_IGNORED = [("ignore", None, Warning, None, 0)]


def parse(code: str) -> ast.Module | None:
    """The syntax tree of `code`, or None if it has none."""
    tree = try_parse(code)
    return tree if isinstance(tree, ast.Module) else None


def salvage(code: str) -> ast.Module | None:
    """The tree of `code` after removing a Markdown fence, an indent and lines that do not parse."""
    lines = textwrap.dedent("\n".join(_FENCED.findall(code)) or code).lstrip("\ufeff").split("\n")
    for _ in range(_REPAIRS):
        tree = try_parse("\n".join(lines))
        if isinstance(tree, ast.Module):
            return tree
        if not (isinstance(tree, int) and lines):
            break
        del lines[min(tree, len(lines)) - 1]
    return None


def parse_arguments(text: str) -> ast.Call | None:
    """The call that has `text` between its parentheses."""
    match parse(f"f({text}\n)"):
        case ast.Module(body=[ast.Expr(value=ast.Call(func=ast.Name()) as call)]):
            return call
    return None


def parameters_of(code: str, function: str) -> ast.arguments:
    """Of the function's last definition. There are none if it is made some other way."""
    for node in reversed(module.body if (module := parse(code)) else []):
        match node:
            case (
                ast.FunctionDef(name=name, args=found)
                | ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda(args=found))
            ) if name == function:
                return found
    return ast.arguments([], [], None, [], [], None, [])


def try_parse(code: str, mode: Literal["exec", "eval"] = "exec") -> ast.AST | int | None:
    """The tree, or else the number of the line at fault if there is one."""
    try:
        if warnings.filters[:1] == _ALL_IGNORED:  # Setting that filter is slow.
            return ast.parse(code, mode=mode)
        # An escape such as "\d" warns, and the warning is not the user's business.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code, mode=mode)
    except SyntaxError as error:
        return error.lineno or None
    except PARSE_ERRORS:
        return None
