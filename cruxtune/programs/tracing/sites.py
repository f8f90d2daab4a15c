"""Instrument a program's expressions, so that each operation reports its operands and its result.

An expression is only ever wrapped in a call that returns its value. So Python still evaluates it
once, in its own scope and at its own time.
"""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from cruxtune.programs.tracing.operations import (
    NEEDS_NO_ITEMS,
    Spelling,
    assigned_names,
    dotted_name,
    is_constant,
    literal_text,
)
from cruxtune.programs.tracing.probing import at, functions, probe

Kind = Literal["variable", "operation", "comprehension", "generator", "statement", "value"]
"""A `statement` is an operation with no value, such as `a[i] = b`. A `value` is any other
expression, such as `[a, b]` or `a or b`, and only its parts can be steps."""
Role = Literal["part", "test", "iterable", "kept"]
"""What is `kept` is assigned, returned or yielded. That shows it, so its operation need not."""


@dataclass(slots=True, eq=False)
class Site:
    """An expression that reports its value."""

    kind: Kind
    role: Role = "part"
    text: str = ""
    """A variable's name, or an operation's source with `{0}`, `{1}`... for its operands."""
    indexed: bool = False
    """Whether the positions in its value matter."""
    in_loop: bool = False
    parent: "Site | None" = None
    """The operation that takes it as an operand."""
    operands: list["Site"] = field(default_factory=list)
    """In the order of evaluation, without the literals."""
    assigns: tuple[str, ...] = ()
    """The variables that its statement sets."""
    own_call: bool = False
    """Whether it names one of the program's functions, whose call has steps of its own."""
    gathers: bool = True
    """Whether a generator's items are listed at its end."""


def add_expression_probes(tree: ast.Module) -> list[Site]:
    """Instrument the functions of `tree` in place. A probe names its site by its index."""
    found = list(functions(tree))
    instrumenter = _Instrumenter({function.name for function in found})
    for function in found:
        instrumenter.block(function.body[ast.get_docstring(function, clean=False) is not None :])
    return instrumenter.sites


class _Instrumenter:
    def __init__(self, own_functions: set[str]) -> None:
        self.sites: list[Site] = []
        self._own_functions = own_functions
        self._in_loop = False
        self._changing: tuple[str, ...] = ()
        """The variables that the statement at hand sets."""

    def block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                continue
            with self._repeating(isinstance(node, ast.While)):
                self._statement(node)
            with self._repeating(isinstance(node, ast.While | ast.For)):
                self.block(getattr(node, "body", []))
            self.block(getattr(node, "orelse", []) + getattr(node, "finalbody", []))
            for clause in getattr(node, "handlers", None) or getattr(node, "cases", ()):
                self.block(clause.body)

    @contextmanager
    def _repeating(self, repeats: bool = True) -> Iterator[None]:
        before, self._in_loop = self._in_loop, self._in_loop or repeats
        yield
        self._in_loop = before

    def _statement(self, node: ast.stmt) -> None:
        self._changing = ()
        match node:
            case ast.If() | ast.While() | ast.Assert():
                node.test = self._expression(node.test, "test")
            case ast.For():
                turn = self._add(Site("value", assigns=assigned_names([node.target])))
                iterable = self._expression(node.iter, "iterable")
                node.iter = probe(node, "iterates", turn, iterable)
            case ast.Match():
                node.subject = self._expression(node.subject, "test")
            case ast.Return(value=ast.expr() as value):
                node.value = self._expression(value, "kept")
            case ast.Assign(targets=targets) if _only_names(targets):
                node.value = self._expression(node.value, "kept", assigned_names(targets))
            case ast.AnnAssign(value=ast.expr() as value):
                node.value = self._expression(value, "kept", assigned_names([node.target]))
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                self._store(node, assigned_names(targets))
            case ast.AugAssign():
                self._store(node, assigned_names([node.target]))
            case ast.Expr():
                self._changing = assigned_names([node.value])
                node.value = self._expression(node.value, "kept", self._changing)

    def _store(self, node: ast.Assign | ast.AugAssign | ast.Delete, names: tuple[str, ...]) -> None:
        site, self._changing = Site("statement", assigns=names), names
        site.text = self._spelling(site).statement(node)

    def _expression(
        self, node: ast.expr, role: Role = "part", assigns: tuple[str, ...] = ()
    ) -> ast.expr:
        """`node` with probes, where it is no operand."""
        site = Site("value", role, indexed=role == "iterable", assigns=assigns)
        self._describe(node, site)
        silent = site.kind == "value" or (site.kind == "variable" and role == "part")
        if silent and not assigns and role != "iterable":
            return node
        return probe(node, "evaluates", self._add(site), node)

    def _spelling(self, parent: Site) -> Spelling:
        def operand(node: ast.expr, indexed: bool) -> tuple[ast.expr, str]:
            if isinstance(node, ast.Lambda) or (is_constant(node) and not indexed):
                text = literal_text(node)
                return self._expression(node), text
            # Indexing a list anew in every turn that changes it would triple the loop's length.
            indexed = indexed and not (self._in_loop and dotted_name(node) in self._changing)
            site = Site("value", indexed=indexed, parent=parent)
            site.gathers = parent.text not in NEEDS_NO_ITEMS
            self._describe(node, site)
            parent.operands.append(site)
            blank = f"{{{len(parent.operands) - 1}}}"
            return probe(node, "evaluates", self._add(site), node), blank

        return Spelling(operand)

    def _describe(self, node: ast.expr, site: Site) -> None:
        """Fill in `site`, and instrument the parts of `node`."""
        if name := dotted_name(node):
            site.kind, site.text, site.in_loop = "variable", name, self._in_loop
        elif is_constant(node):
            pass
        elif isinstance(node, Spelling.OPERATIONS):
            if isinstance(node, ast.Call):
                site.text = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
                site.own_call = site.text in self._own_functions
            site.kind, site.text = "operation", self._spelling(site).expression(node)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            with self._repeating(False):
                self._comprehension(node, site)
        else:
            self._parts(node, site.role)

    def _parts(self, node: ast.expr, role: Role) -> None:
        match node:
            case ast.BoolOp():
                *deciding, last = node.values
                node.values = [self._expression(value, "test") for value in deciding]
                node.values.append(self._expression(last, _branch_role(role)))
            case ast.IfExp():
                node.test = self._expression(node.test, "test")
                node.body = self._expression(node.body, _branch_role(role))
                node.orelse = self._expression(node.orelse, _branch_role(role))
            case ast.List() | ast.Tuple() | ast.Set():
                for index, item in enumerate(node.elts):
                    if isinstance(item, ast.Starred):
                        item.value = self._expression(item.value)
                    else:
                        node.elts[index] = self._expression(item)
            case ast.Dict():
                node.keys = [key and self._expression(key) for key in node.keys]
                node.values = [self._expression(value) for value in node.values]
            case ast.Lambda():
                with self._repeating():
                    node.body = self._expression(node.body)
            case ast.NamedExpr():
                node.value = self._expression(node.value)
            case ast.Yield(value=ast.expr() as value):
                node.value = self._expression(value, "kept")

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, site: Site
    ) -> None:
        """Each `for` draws pairs: the state of that run of its loop, and the item."""
        if any(clause.is_async for clause in node.generators):
            return
        lazy = isinstance(node, ast.GeneratorExp)
        site.kind = "generator" if lazy else "comprehension"

        def name(identifier: str, context: ast.expr_context) -> ast.expr:
            return ast.Name(identifier, context, **at(node))

        for depth, clause in enumerate(node.generators):
            run, names = f"__loop{depth}__", assigned_names([clause.target], stored_only=True)
            turn = Site("value", assigns=names, gathers=lazy and site.gathers and not depth)
            iterable = self._expression(clause.iter, "iterable")
            self._in_loop = True
            clause.iter = probe(node, "draws", self._add(turn), iterable)
            clause.target = ast.Tuple(
                [name(run, ast.Store()), clause.target], ast.Store(), **at(node)
            )
            bound = probe(node, "binds", *(name(each, ast.Load()) for each in (run, *names)))
            clause.ifs = [bound, *(self._expression(test, "test") for test in clause.ifs)]
        outermost = name("__loop0__", ast.Load())
        if isinstance(node, ast.DictComp):
            node.key = probe(node, "gives_key", outermost, self._expression(node.key))
            node.value = probe(node, "gives", outermost, self._item(node.value))
        else:
            node.elt = probe(node, "gives", outermost, self._item(node.elt))

    def _item(self, node: ast.expr) -> ast.expr:
        return node if dotted_name(node) else self._expression(node, "kept")

    def _add(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1


def _branch_role(role: Role) -> Role:
    return "part" if role == "iterable" else role


def _only_names(targets: list[ast.expr]) -> bool:
    return not any(
        isinstance(node, ast.Subscript | ast.Attribute)
        for target in targets
        if not isinstance(target, ast.Name)
        for node in ast.walk(target)
    )
