"""Parse source that nobody has vouched for."""

import ast
import re
import textwrap
import warnings

_FENCED = re.compile(r"^\s*```[^\n]*\n(.*?)(?:^\s*```|\Z)", re.DOTALL | re.MULTILINE)
_REPAIRS = 8


def parse(code: str) -> ast.Module | None:
    """The syntax tree of `code`, or None if it has none."""
    tree = _parse(code)
    return tree if isinstance(tree, ast.Module) else None


def salvage(code: str) -> ast.Module | None:
    """The tree of what is left of `code` without a Markdown fence, an indent and broken lines."""
    lines = textwrap.dedent("\n".join(_FENCED.findall(code)) or code).lstrip("\ufeff").split("\n")
    for _ in range(_REPAIRS):
        tree = _parse("\n".join(lines))
        if isinstance(tree, ast.Module):
            return tree
        if tree is None or not lines:
            break
        del lines[min(tree, len(lines)) - 1]
    return None


def parse_arguments(text: str) -> ast.Call | None:
    """The call that has `text` between its parentheses."""
    match parse(f"f({text}\n)"):
        case ast.Module(body=[ast.Expr(value=ast.Call(func=ast.Name()) as call)]):
            return call
    return None


def _parse(code: str) -> ast.Module | int | None:
    """The tree, or else the line at fault if there is one."""
    with warnings.catch_warnings():
        # An escape such as "\d" warns, and the warning is not the user's business.
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except SyntaxError as error:
            return error.lineno or None
        except (ValueError, RecursionError, MemoryError):
            return None
