"""Instrument a program's functions with probes: calls that report each statement as it begins.

`sys.settrace` would be shorter, but its events differ from one Python to the next (comprehensions,
`with`, statements of several lines), and so would the training data. It also knows of no loops.
"""

import ast
from collections.abc import Iterator
from types import CodeType
from typing import Any

RECORDER = "__recorder__"
"""The builtin through which the probes report. A name of this form is not mangled in a class."""

_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef


def compile_with_probes(code: str, tree: ast.Module) -> CodeType:
    """Instrument `tree`, which was parsed from `code`, in place.

    Lambdas, comprehensions, coroutines and generators that `yield from` get no probes.
    """
    may_yield = "yield" in code
    for function in list(functions(tree)):
        yields = list(_yields(function)) if may_yield else []
        if not any(isinstance(node, ast.YieldFrom) for node in yields):
            for node in yields:
                node.value = probe(node, "yields", node.value)
            _probe_function(function)
    return compile(tree, "<function>", "exec", dont_inherit=True, optimize=0)


def functions(node: ast.AST) -> Iterator[ast.FunctionDef]:
    if isinstance(node, ast.FunctionDef):
        yield node
    for name in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, name, ()):
            yield from functions(child)


def _yields(node: ast.AST) -> Iterator[ast.Yield | ast.YieldFrom]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Yield | ast.YieldFrom):
            yield child
        if not isinstance(child, _SCOPES):
            yield from _yields(child)


def _probe_function(function: ast.FunctionDef) -> None:
    start = 0 if ast.get_docstring(function, clean=False) is None else 1
    watched = _watched(function, _block(function.body[start:]))
    watched.finalbody = [_report(function, "leaves")]
    function.body[start:] = [_report(function, "enters"), watched]


def _block(statements: list[ast.stmt]) -> list[ast.stmt]:
    return [probed for statement in statements for probed in _statement(statement)]


def _statement(node: ast.stmt) -> list[ast.stmt]:
    line = node.lineno
    match node:
        case ast.Global() | ast.Nonlocal():
            return [node]
        case ast.For():
            node.iter = probe(node, "turns", line, node.iter)
            node.body, node.orelse = _block(node.body), _block(node.orelse)
            return [_report(node, "loops", line), node]
        case ast.While():
            node.test = ast.BoolOp(ast.And(), [probe(node, "turn", line), node.test], **at(node))
            node.body, node.orelse = _block(node.body), _block(node.orelse)
            return [_report(node, "loops", line), node]
        case ast.Try() | ast.TryStar():
            node.body = [_watched(node, _block(node.body))]
            for handler in node.handlers:
                caught = _report(handler, "catches", handler.lineno)
                handler.body = [caught, _watched(node, _block(handler.body))]
            node.orelse = [_watched(node, _block(node.orelse))] if node.orelse else []
            node.finalbody = _block(node.finalbody)
            return [node]
        case ast.If():
            node.body, node.orelse = _block(node.body), _block(node.orelse)
        case ast.With():
            node.body = [_watched(node, _block(node.body))]
        case ast.Match():
            for case in node.cases:
                case.body = _block(case.body)
        case ast.Return():
            node.value = probe(node, "returns", node.value)
    return [_report(node, "begins", line), node]


def _watched(node: ast.stmt, body: list[ast.stmt]) -> ast.Try:
    """`body`, reporting an exception before anything else can handle it."""
    place = at(node)
    handler = ast.ExceptHandler(None, None, [_report(node, "raises"), ast.Raise(**place)], **place)
    return ast.Try(body or [ast.Pass(**place)], [handler], [], [], **place)


def _report(node: ast.stmt | ast.ExceptHandler, event: str, *arguments: int) -> ast.stmt:
    return ast.Expr(probe(node, event, *arguments), **at(node))


def probe(node: Any, event: str, *arguments: ast.expr | int | None) -> ast.expr:
    place = at(node)
    method = ast.Attribute(ast.Name(RECORDER, ast.Load(), **place), event, ast.Load(), **place)
    values = [a if isinstance(a, ast.expr) else ast.Constant(a, **place) for a in arguments]
    return ast.Call(method, values, [], **place)


def at(node: Any) -> dict[str, Any]:
    """Given here, since `ast.fix_missing_locations` would take longer than all the rest."""
    return {"lineno": node.lineno, "col_offset": 0, "end_lineno": node.lineno, "end_col_offset": 0}
