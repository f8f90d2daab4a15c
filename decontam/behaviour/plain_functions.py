"""Change a program's functions so that each takes a probe by position and returns its result."""

import ast

from cruxtune.decontam.behaviour.scripts.hooks import is_print

_NEED_A_LOOP = (ast.Await, ast.AsyncFor, ast.AsyncWith)
_GIVE_A_VALUE = (ast.Return, ast.Yield, ast.YieldFrom)


def with_plain_functions(tree: ast.Module) -> ast.Module:
    """`tree` is changed."""
    for body in (tree.body, *(node.body for node in tree.body if isinstance(node, ast.ClassDef))):
        body[:] = map(_plain, body)
    return tree


def _plain(node: ast.stmt) -> ast.stmt:
    if isinstance(node, ast.AsyncFunctionDef) and not _has(node, _NEED_A_LOOP):
        node = ast.FunctionDef(**vars(node))
    if not isinstance(node, ast.FunctionDef):
        return node
    given = node.args
    if given.kwonlyargs and not (given.vararg or given.defaults or any(given.kw_defaults)):
        given.args, given.kwonlyargs, given.kw_defaults = given.args + given.kwonlyargs, [], []
    if given.args and not isinstance(node.body[-1], ast.Return) and not _has(node, _GIVE_A_VALUE):
        _return_last_print(node.body)
    return node


def _has(node: ast.AST, kinds: tuple[type, ...]) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _return_last_print(block: list[ast.stmt]) -> None:
    match block[-1:]:
        case [ast.Expr(ast.Call(args=[*_, value]) as call) as last] if is_print(call):
            block[-1] = ast.copy_location(ast.Return(value), last)
        case [ast.If(_, body, orelse)]:
            _return_last_print(body)
            _return_last_print(orelse)
