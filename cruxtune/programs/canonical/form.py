"""The canonical tokens of each function in a module.

The form is for comparing, not for running: it takes `x += y` for `x = x + y`, two names for two
objects, and an error that nothing handles for one that never happens.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice, starmap
from typing import NamedTuple

from cruxtune.programs.canonical.blocks import simplify_function
from cruxtune.programs.canonical.calls import as_loop, with_calls_opened
from cruxtune.programs.canonical.expressions import substitute
from cruxtune.programs.canonical.library import IMPORT, TYPES
from cruxtune.programs.canonical.lowering import BUILTINS, lower_block, parameters
from cruxtune.programs.canonical.terms import Term, effects
from cruxtune.programs.canonical.tokens import weighted_tokens

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom)


class Form(NamedTuple):
    name: str
    tree: str
    """The whole canonical tree as text, with variables numbered as they first appear."""
    tokens: dict[str, int]
    """With their weights."""


class Function(NamedTuple):
    name: str
    parameters: list[str]
    statements: list[ast.stmt]
    methods: Sequence[ast.stmt] = ()
    """The functions that it can call on `self`."""


class Scope:
    """A module's definitions, which are inlined into the functions that use them."""

    def __init__(self, statements: Iterable[ast.stmt], most_lines: int | None = None) -> None:
        self._most_lines = most_lines
        self._nodes = [node for node in statements if isinstance(node, _DEFINITIONS)]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, node in enumerate(self._nodes):
            for name in bound_names(node):
                self._places[name].append(place)

    @cached_property
    def without_variables(self) -> "Scope":
        """For the module's own statements, which assign the variables themselves."""
        nodes = (n for n in self._nodes if not isinstance(n, ast.Assign | ast.AnnAssign))
        return Scope(nodes, self._most_lines)

    def around(self, body: Term, hidden: set[str]) -> Term:
        """`body` after the definitions of the names that it needs, as far as there is room."""
        if self._places.keys() <= hidden:
            return body
        whole, lines, wanted = body, 0, effects(body).reads - hidden - BUILTINS
        while places := {place for name in wanted for place in self._places.get(name, ())}:
            hidden = hidden | wanted
            nodes = [self._nodes[place] for place in sorted(places)]
            lines += sum((node.end_lineno or 0) - node.lineno + 1 for node in nodes)
            if self._most_lines is not None and lines > self._most_lines:
                break
            named = lower_block(nodes)
            terms = [term for term in named[1:] if effects(term).binds & wanted]
            whole = ("block", *terms, *whole[1:])
            wanted = effects(("block", *terms)).reads - hidden - BUILTINS
        return body if whole is body else with_calls_opened(whole)


def canonical_forms(modules: Iterable[ast.Module]) -> list[list[Form]]:
    """For each module, a form for each function and method, with all that it uses inlined.

    A module with no function gives the form of its own statements.
    """
    found = [(module, list(_functions(module.body)), Scope(module.body)) for module in modules]
    forms = iter(function_forms([(each, scope) for _, own, scope in found for each in own]))
    return [list(islice(forms, len(own))) or _script_form(module) for module, own, _ in found]


def canonical_form(function: Function, scope: Scope) -> Form:
    return function_forms([(function, scope)])[0]


def function_forms(functions: Sequence[tuple[Function, Scope]]) -> list[Form]:
    """Each step is taken for all of them in turn, which suits a processor's caches."""
    heads = [(function.name, tuple(function.parameters)) for function, _ in functions]
    bodies = list(starmap(_lowered, functions))
    bodies = [_simplest(*head, body) for head, body in zip(heads, bodies, strict=True)]
    return [_form(*head, body) for head, body in zip(heads, bodies, strict=True)]


def _lowered(function: Function, scope: Scope) -> Term:
    name, own, statements, methods = function
    body = lower_block(statements)
    if methods:
        body = _with_methods(body, name, methods)
    return scope.around(body, {name, *own})


@lru_cache(maxsize=64)
def _simplest(name: str, own: tuple[str, ...], body: Term) -> Term:
    """Cached, since the views of a text have most functions in common."""
    simple = simplify_function(body)
    free = effects(simple).reads.difference(own)
    # Only now is it known that `str` is the built-in, and that `name` is the function itself.
    if name in free or not TYPES.isdisjoint(free):
        types = {kind: (IMPORT + kind,) for kind in TYPES & free}
        return simplify_function(substitute(as_loop(name, own, body), types))
    return simple


def as_function(node: ast.stmt) -> Function | None:
    """What a `def`, or the assignment of a lambda, defines."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return Function(node.name, parameters(node.args), node.body)
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
            return Function(name, parameters(function.args), [ast.Return(function.body)])
    return None


def _script_form(module: ast.Module) -> list[Form]:
    return [_form("", [], lower_block(module.body))] if module.body else []


def _functions(nodes: list[ast.stmt]) -> Iterator[Function]:
    for node in nodes:
        if function := as_function(node):
            yield function
        elif isinstance(node, ast.ClassDef | ast.If | ast.Try):
            yield from _functions(node.body)


def bound_names(node: ast.stmt) -> list[str]:
    """The names that a definition, an import or an assignment gives."""
    match node:
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [alias.asname or alias.name.partition(".")[0] for alias in names]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return [name]
    parts = (part for target in getattr(node, "targets", ()) for part in ast.walk(target))
    return [part.id for part in parts if isinstance(part, ast.Name)]


def _with_methods(body: Term, name: str, methods: Sequence[ast.stmt]) -> Term:
    """`self.helper(x)` as `helper(self, x)`, after the definitions of such helpers."""
    names = {f".{each}()": each for node in methods for each in bound_names(node)}

    def unbound(term: Term) -> Term:
        if type(term) is str:
            return term
        called = term[0] in names and term[1] in ("self", "cls")
        return *(("call", names[term[0]]) if called else term[:1]), *map(unbound, term[1:])

    if (plain := unbound(body)) == body:
        return body
    return with_calls_opened(unbound(Scope(methods).around(plain, {name})))


def _form(name: str, arguments: Sequence[str], body: Term) -> Form:
    builtins = (effects(body).reads & BUILTINS).difference(arguments)
    variables: dict[str, str] = {}
    labels, sizes, pending = [], [], [body]
    for term in pending:
        if type(term) is not str:
            labels.append(term[0])
            sizes.append(len(term))
            pending += term[1:]
            continue
        if term not in variables:
            role = term if term in builtins else "argument" if term in arguments else "local"
            variables[term] = f"${role} {len(variables)}"
        labels.append(variables[term])
    return Form(name, "\n".join([*labels, str(sizes)]), weighted_tokens(body, builtins))
