"""Tell a script from a module of functions, and hook its arguments and its result. Nothing is run.

What the script prints or returns goes to `__show__`.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from cruxtune.decontam.behaviour.scripts.arguments import Slot, hook_arguments
from cruxtune.decontam.behaviour.scripts.hooks import (
    FINISH,
    INNER,
    SHOW,
    callee,
    hook,
    is_constant,
    is_print,
)

_MOST_VARIABLES = 3
_RESULT_NAME = re.compile(r"(?i)(.*_)?(results?|res|out(put)?|ans(wer)?|ret(urn)?(_?val(ue)?)?)_*")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Reading(NamedTuple):
    tree: ast.Module
    slots: list[Slot]
    variables: list[str]
    """Those that may hold the result at the end."""


def is_script(tree: ast.Module) -> bool:
    """Not so a function that is preceded by its constants, or followed by its tests."""
    acts = [node for node in tree.body if not isinstance(node, (*_DEFINITIONS, ast.Assert))]
    acts = [n for n in acts if not isinstance(getattr(n, "value", None), ast.Lambda)]
    if not acts:
        return False
    last = next((n for n in reversed(tree.body) if not isinstance(n, ast.Assert)), None)
    return last in acts or any(is_print(node) for act in acts for node in ast.walk(act))


def read_script(tree: ast.Module) -> Reading:
    """`tree` is changed."""
    prints = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and is_print(node)]
    written = list(dict.fromkeys(reversed(list(_written(tree)))))
    variables = [name for name in written if _RESULT_NAME.fullmatch(name)]
    if prints:  # A sentence may have the result anywhere in it.
        shown = _shown_variables(max(prints, key=lambda call: call.lineno))
        variables += [name for name in shown if name in written and name not in variables]
    slots = hook_arguments(tree)
    if not prints:
        variables += [name for name in written if name not in variables]
        if isinstance(last := tree.body[-1], ast.Expr):  # As in a notebook.
            last.value = hook(SHOW, last.value)
    _Results().visit(tree)
    return Reading(ast.fix_missing_locations(tree), slots, variables[:_MOST_VARIABLES])


def _shown_variables(call: ast.Call) -> list[str]:
    parts = (part for value in call.args for part in getattr(value, "values", [value]))
    values = (part.value if isinstance(part, ast.FormattedValue) else part for part in parts)
    return [value.id for value in values if isinstance(value, ast.Name)]


class _Results(ast.NodeTransformer):
    def __init__(self) -> None:
        self._depth = 0

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if self._depth:
            return self.generic_visit(node)
        return ast.copy_location(ast.Expr(hook(FINISH, node.value or ast.Constant(None))), node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        """A check of the result holds only for the script's own arguments."""
        match node.test:
            case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if not self._depth:
                checked = right if is_constant(left) else left
                return ast.copy_location(ast.Expr(hook(SHOW, checked)), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not is_print(node):
            return node
        node.args[-1] = _with_inner(node.args[-1])
        return hook(SHOW, *node.args)


def _with_inner(node: ast.expr) -> ast.expr:
    """`node`, with a hook on each value that it may only label or spell out."""
    match node:
        case ast.JoinedStr(parts) if any(isinstance(p, ast.FormattedValue) for p in parts):
            last = [part for part in parts if isinstance(part, ast.FormattedValue)][-1]
            last.value = _with_inner(last.value)
        case ast.BinOp(_, ast.Add(), ast.Constant("\n")):
            node.left = _with_inner(node.left)
        case ast.BinOp(ast.Constant(str()), ast.Add() | ast.Mod()):
            node.right = _with_inner(node.right)
        case ast.Starred():
            node.value = _with_inner(node.value)
        case ast.Call(_, [*_, last]) if callee(node) in ("str", "repr", "dumps", "format"):
            node.args[-1] = _with_inner(last)
            return hook(INNER, node)
        case ast.Call(ast.Attribute(ast.Constant(), "join"), [spelt]):
            match spelt:
                case ast.Call(ast.Name("map"), [ast.Name("str"), values]):
                    spelt.args[1] = hook(INNER, values)
                case ast.GeneratorExp(ast.Call(ast.Name("str")), [loop]) if not loop.ifs:
                    loop.iter = hook(INNER, loop.iter)
                case _:
                    node.args[0] = hook(INNER, spelt)
            return hook(INNER, node)
        case _:
            return hook(INNER, node)
    return node


def _written(node: ast.AST) -> Iterator[str]:
    """The module's variables, each time that one is assigned or may be changed."""
    match node:
        case ast.Name(name, ast.Store()) | ast.Subscript(
            ast.Name(name), _, ast.Store() | ast.Del()
        ):
            yield name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            yield name
        case ast.FunctionDef() | ast.ClassDef() | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _written(child)
