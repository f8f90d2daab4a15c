"""The canonical tokens of each function in a module.

The form is for comparing, not for running: it takes `x += y` for `x = x + y`, two names for two
objects, and an error that nothing handles for one that never happens.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from cruxtune.programs.canonical.blocks import simplify_function
from cruxtune.programs.canonical.lowering import BUILTINS, lower_block, parameters
from cruxtune.programs.canonical.terms import TRUE, Term, effects

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom)
_UNSPOKEN = frozenset({"block", "do", "parameters"})


@dataclass(frozen=True, slots=True)
class Form:
    name: str
    tree: str
    """The whole canonical tree as text, with variables numbered as they first appear."""
    tokens: list[str]
    """Its labels in prefix order, with only the role of each variable: argument or local."""


def canonical_forms(module: ast.Module) -> list[Form]:
    """One form for each function and method, with the helpers and constants it uses inlined.

    A module with no function gives the form of its own statements.
    """
    forms = []
    for name, arguments, statements in _functions(module.body):
        body = lower_block(statements)
        own = parameters(arguments)
        if len(module.body) > 1:
            body = _with_definitions(body, module, {name, *own})
        forms.append(_form(name, simplify_function(body), own))
    return forms or [_form("", lower_block(module.body), [])]


def _functions(nodes: list[ast.stmt]) -> Iterator[tuple[str, ast.arguments, list[ast.stmt]]]:
    for node in nodes:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node.name, node.args, node.body
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                yield name, function.args, [ast.Return(function.body)]
            case ast.ClassDef() | ast.If() | ast.Try():
                yield from _functions(node.body)


def _with_definitions(body: Term, module: ast.Module, hidden: set[str]) -> Term:
    """`body` after the module's definitions of the names it needs."""
    wanted = effects(body).reads - hidden - BUILTINS
    nodes = [node for node in module.body if isinstance(node, _DEFINITIONS)]
    while wanted:
        hidden = hidden | wanted
        named = [n for n in nodes if not isinstance(n, _FUNCTIONS) or n.name in wanted]
        terms = [term for term in lower_block(named)[1:] if effects(term).binds & wanted]
        body = ("block", *terms, *body[1:])
        wanted = effects(("block", *terms)).reads - hidden - BUILTINS
    return body


def _form(name: str, body: Term, arguments: list[str]) -> Form:
    free = effects(body).reads
    roles = {name: name for name in free & BUILTINS} | dict.fromkeys(arguments, "$argument")
    numbers: dict[str, int] = {}
    tokens: list[str] = []
    tree: list[object] = []
    pending = [body]
    while pending:
        term = pending.pop()
        if type(term) is str:
            role = roles.get(term, "$local")
            tokens.append(role)
            tree += role, numbers.setdefault(term, len(numbers))
            continue
        if term[0] == "each" and term[-1] == TRUE:
            term = term[:-1]
        if term[0] not in _UNSPOKEN:
            tokens.append(term[0])
        tree += term[0], len(term)
        pending += term[:0:-1]
    return Form(name, str(tree), tokens)
