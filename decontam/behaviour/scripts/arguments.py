"""Find a script's arguments: the values that it reads or, if it reads none, its constants.

A variable that it uses and never sets is one too. Each becomes
`__argument__(place, lambda __line__: as_written)`.
"""

import ast
import builtins
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from cruxtune.decontam.behaviour.scripts.hooks import ARGUMENT, callee, hook, is_constant
from cruxtune.programs.embedded_tests import is_main_guard

_LINE = "__line__"
_MOST_SLOTS = 8
_EVALUATORS = frozenset({"eval", "literal_eval", "loads", "load"})
_CONVERSIONS = _EVALUATORS | {"int", "float", "bool", "str", "list", "tuple", "set", "dict"}


class Slot(NamedTuple):
    """A place where a probe's value can go."""

    source: ast.expr
    is_read: bool
    """Whether it comes from outside, so that the script has no value of its own for it."""
    takes_text: bool
    """Whether a string goes through the script's own parsing, such as `split`, as a line would."""


def hook_arguments(tree: ast.Module) -> list[Slot]:
    arguments = _Arguments(reads=any(map(_is_read, ast.walk(tree))))
    opening = [arguments.unset(name) for name in dict.fromkeys(_unset_variables(tree))]
    for statement in _straight_line(tree.body):
        arguments.assignment(statement)
    arguments.visit(tree)
    tree.body[:0] = opening
    return arguments.slots


class _Arguments(ast.NodeTransformer):
    """`assignment` hooks what a statement assigns, and `visit` the reads that are left."""

    def __init__(self, *, reads: bool) -> None:
        self.slots: list[Slot] = []
        self._reads = reads
        self._holders: set[str] = set()
        """The variables that hold an argument, or all of them together."""
        self._assigned: set[str] = set()

    def unset(self, name: str) -> ast.stmt:
        """The assignment that the script lacks."""
        self._assigned.add(name)
        read = hook("eval", hook("input"))
        return ast.Assign([ast.Name(name, ast.Store())], self._hooked(read), lineno=1)

    def assignment(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                statement.value = self._assigned_to(target, value)

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Assign([ast.Name("input")], ast.Attribute() | ast.Lambda()):
                return ast.Pass()  # Contests read faster with `input = sys.stdin.readline`.
            case ast.Call() if callee(node) == ARGUMENT:
                return node
        if isinstance(node, ast.expr) and _is_read(_unparsed(node)):
            return self._hooked(node)
        return self.generic_visit(node)

    def _assigned_to(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Tuple | ast.List):
            names = target.elts
            if isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(names):
                return ast.Tuple(list(map(self._assigned_to, names, value.elts)), ast.Load())
            if all(isinstance(n, ast.Name) for n in names) and self._is_given(value, whole=True):
                value = ast.Tuple([self._hooked(value, i) for i in range(len(names))], ast.Load())
        elif isinstance(target, ast.Name):
            is_fresh = self._reads or target.id not in self._assigned
            if is_fresh and self._is_given(value, whole=False):
                self._holders.add(target.id)
                value = self._hooked(value)
        self._assigned.update(n.id for n in ast.walk(target) if isinstance(n, ast.Name))
        return value

    def _is_given(self, value: ast.expr, *, whole: bool) -> bool:
        """Whether `value` is an argument, a part of a record of them, or the parsed text of one."""
        match source := _unparsed(value) if self._reads else value:
            case ast.Name(name):
                return name in self._holders and (whole or source is not value)
            case ast.Subscript(ast.Name(name), ast.Constant()) | ast.Attribute(ast.Name(name)):
                return name in self._holders or _is_read(source)
        return _is_read(source) if self._reads else is_constant(value)

    def _hooked(self, value: ast.expr, part: int | None = None) -> ast.expr:
        source = _unparsed(value)
        evaluates = any(callee(node) in _EVALUATORS for node in ast.walk(value))
        if part is not None:
            value = ast.Subscript(hook("list", value), ast.Constant(part), ast.Load())
        if len(self.slots) == _MOST_SLOTS:
            return value
        takes_text = _is_read(source) and part is None and not evaluates
        self.slots.append(Slot(value, _is_read(source), takes_text))
        body = _Line(source).visit(value) if takes_text else value
        taking = ast.arguments([], [ast.arg(_LINE)], None, [], [], None, [])
        return hook(ARGUMENT, ast.Constant(len(self.slots) - 1), ast.Lambda(taking, body))


class _Line(ast.NodeTransformer):
    """Puts `__line__` in the place of a read, and of a `strip` that only drops its newline."""

    def __init__(self, source: ast.expr) -> None:
        self._source = source

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Call(ast.Attribute(inner, "strip" | "rstrip")) if inner is self._source:
                return ast.Name(_LINE, ast.Load())
        return ast.Name(_LINE, ast.Load()) if node is self._source else self.generic_visit(node)


def _unset_variables(tree: ast.Module) -> Iterator[str]:
    """Those that are read before anything binds them, as in a function's body pasted alone."""
    bound = {*vars(builtins), *sys.stdlib_module_names, "__file__"}
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        match statement:
            case ast.Assign([ast.Name() as target]):
                later = [target]
            case ast.AugAssign(ast.Name(name) as target):
                later = [target]
                yield from {name} - bound
            case _:
                later = []
        bound.update(n.id for n in names if not isinstance(n.ctx, ast.Load) and n not in later)
        bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
        bound.update(_declared(node) for node in nodes)
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            read = (n for n in names if isinstance(n.ctx, ast.Load) and n not in called)
            yield from (n.id for n in read if n.id not in bound)
        bound.update(target.id for target in later)


def _declared(node: ast.AST) -> str:
    """The name that an import, a definition or an `except` binds."""
    return str(getattr(node, "asname", None) or getattr(node, "name", "")).partition(".")[0]


def _straight_line(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run once, whatever the arguments are."""
    for node in body:
        match node:
            case ast.Try(body=inner) | ast.With(body=inner) | ast.While(ast.Constant(), inner):
                yield from _straight_line(inner)
            case ast.FunctionDef(args=ast.arguments([], [], None), body=inner):
                yield from _straight_line(inner)
            case ast.If(body=inner) if is_main_guard(node):
                yield from _straight_line(inner)
            case _:
                yield node


def _unparsed(node: ast.expr) -> ast.expr:
    """What is left of `node` without the calls that turn a line of text into a value."""
    match node:
        case ast.Call(_, [inner]) if callee(node) in _CONVERSIONS:
            return _unparsed(inner)
        case ast.Call(ast.Name("map"), [ast.Name(name), inner]) if name in _CONVERSIONS:
            return _unparsed(inner)
        case ast.Call(ast.Attribute(inner, "split" | "splitlines" | "strip" | "rstrip")):
            return _unparsed(inner)
        case ast.ListComp(item, [ast.comprehension(ast.Name(name), inner, [])]):
            source = _unparsed(item)
            is_each = isinstance(source, ast.Name) and source.id == name
            return _unparsed(inner) if is_each else source if _is_read(source) else node
    return node


def _is_read(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("input" | "raw_input") | ast.Attribute(attr="parse_args")):
            return True
        case ast.Call(ast.Attribute(stream, "read" | "readline" | "readlines")):
            return _is_read(stream)
        case ast.Subscript(ast.Attribute(attr="argv") | ast.Name("argv")):
            return True
    return "stdin" in (getattr(node, "attr", None), getattr(node, "id", None))
