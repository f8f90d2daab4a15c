"""Find the calls that a text's asserts and doctests make. Nothing is run."""

import ast
import copy
import doctest
import textwrap
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from cruxtune.programs.expressions import is_literal, parse_expression
from cruxtune.programs.syntax import PARSE_ERRORS, parse

Node = TypeVar("Node", bound=ast.AST)

CANDIDATE = "candidate"
"""What tests in HumanEval's form call the function under test."""

_EQUALITY_METHODS = frozenset(
    f"assert{kind}"
    for kind in ("Equal", "Equals", "Is", "ListEqual", "TupleEqual", "DictEqual", "SetEqual")
)
_MAX_WRITTEN_OUT_CHARS = 200_000
"""A variable is written out wherever it is read, so a chain of them could grow without bound."""


@dataclass(frozen=True, slots=True)
class StatedCall:
    function: str
    arguments: str
    """The source text between the parentheses, on one line."""
    result: str | None
    """The literal that the call is said to return. None if the test says anything else of it."""

    @property
    def call(self) -> str:
        return f"{self.function}({self.arguments})"


def stated_calls(
    text: str, functions: Collection[str], *, candidate: str | None = None
) -> list[StatedCall]:
    """Each distinct call of one of `functions` in the asserts of `text`, then in its doctests.

    `text` is Python, or prose with such lines in it. A call of `candidate(...)` counts as one of
    the function that `candidate` names. A test's variable is replaced by the value assigned to it;
    a call is left out if that value cannot be known, as with a loop's variable.
    """
    names = ({CANDIDATE: candidate} if candidate else {}) | {name: name for name in functions}
    tree = parse(text) or parse(textwrap.dedent(text))
    if tree is None:
        lines = (line.strip(" \t\r`") for line in text.split("\n"))
        body = [s for line in lines if line.startswith("assert") for s in _statements(line)]
        sessions = [text]
    else:
        body, sessions = tree.body, _strings(tree) if ">>>" in text or "assert" in text else []
    found = list(_Reader(names).calls(body))
    for session in sessions:
        found += _Reader(names).calls(list(_examples(session)))
    distinct: dict[str, StatedCall] = {}
    for call in found:
        if call.call not in distinct or distinct[call.call].result is None:
            distinct[call.call] = call
    return list(distinct.values())


def claims(statement: ast.stmt) -> list[tuple[ast.expr, ast.expr | None]]:
    """The ways in which a statement might hold a call and its result."""
    match statement:
        case ast.Assert(test=ast.Compare(left, [ast.Eq() | ast.Is()], [right])):
            return [(left, right), (right, left)]
        case ast.Expr(ast.Call(ast.Attribute(attr=method), [left, right, *_])) if (
            method in _EQUALITY_METHODS
        ):
            return [(left, right), (right, left)]
        case ast.Expr(ast.Call(ast.Name("print"), [call])) | ast.Expr(call) | ast.Assert(call):
            return [(call, None)]
        case _:
            return []


class _Reader(ast.NodeTransformer):
    """Reads statements in order, and follows what they assign."""

    def __init__(self, names: dict[str, str]) -> None:
        self.names = names
        self.variables: dict[str, str | None] = {}
        """The source of each one's value, or None if that is not known."""
        self.shadowed: set[str] = set()
        self.room = _MAX_WRITTEN_OUT_CHARS

    def calls(self, body: list[ast.stmt], *, in_function: bool = False) -> Iterator[StatedCall]:
        for statement in body:
            with suppress(*PARSE_ERRORS):
                yield from self._statement(statement, in_function)

    def _statement(self, statement: ast.stmt, in_function: bool) -> Iterator[StatedCall]:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                value is not None
            ):
                self.variables[name] = self._known(value)
            case _ if is_assertion(statement):
                yield from self._made_by(statement)
            case ast.Expr() if not in_function and (made := list(self._made_by(statement))):
                yield from made
            case _:
                in_function |= isinstance(statement, ast.FunctionDef)
                for part in ast.iter_child_nodes(statement):
                    if isinstance(part, ast.stmt):
                        yield from self.calls([part], in_function=in_function)
                    else:
                        self._forget(part)

    def _forget(self, node: ast.AST) -> None:
        """Whatever binds a variable or so much as mentions it may have changed it."""
        mentioned = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
        changed = _bound_names(node) | {name for name in mentioned if name in self.variables}
        self.variables |= dict.fromkeys(changed - self.names.keys())

    def _known(self, value: ast.expr) -> str | None:
        written = self._written_out(value)
        return None if self._reads_unknown(written, set()) else ast.unparse(written)

    def _written_out(self, node: Node) -> Node:
        """`node` with each known variable written out."""
        if not self.variables:
            return node
        self.shadowed = _bound_names(node)
        written: Node = self.visit(copy.deepcopy(node))
        return written

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = None if node.id in self.shadowed else self.variables.get(node.id)
        if value is None or len(value) > self.room:
            return node
        self.room -= len(value)
        return parse_expression(value) or node

    def _reads_unknown(self, node: ast.expr, local: set[str]) -> bool:
        read = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - _bound_names(node)
        return any(name in local or name in self.variables for name in read - self.names.keys())

    def _made_by(self, statement: ast.stmt) -> Iterator[StatedCall]:
        statement = self._written_out(statement)
        results, local = dict(claims(statement)), _bound_names(statement)
        pending: list[ast.AST] = [statement]
        while pending:
            match node := pending.pop():
                case ast.Call(ast.Name(name)) if name in self.names:
                    if not self._reads_unknown(node, local):
                        result = results.get(node)
                        yield StatedCall(
                            self.names[name],
                            ast.unparse(node)[len(name) + 1 : -1],
                            ast.unparse(result) if result and is_literal(result) else None,
                        )
                case _:
                    pending += reversed(list(ast.iter_child_nodes(node)))


def _examples(text: str) -> Iterator[ast.stmt]:
    """The doctests in `text`, each expected result as an assert, and its lines that are asserts."""
    lines = [line.strip() for line in text.split("\n")]
    # Indents are dropped, because `doctest` refuses a whole text for one that is uneven.
    with suppress(ValueError):
        for example in doctest.DocTestParser().get_examples("\n".join(map(_spaced, lines))):
            if example.exc_msg is None:
                shown = parse_expression(example.want) or parse_expression(
                    example.want.partition("\n")[0]  # Prose may follow with no blank line.
                )
                for statement in _statements(example.source):
                    if isinstance(statement, ast.Expr) and shown:
                        yield ast.Assert(ast.Compare(statement.value, [ast.Eq()], [shown]))
                    elif isinstance(statement, ast.Expr) and type(statement.value) is ast.Compare:
                        yield ast.Assert(statement.value)
                    else:
                        yield statement
    yield from (s for line in lines if line.startswith("assert") for s in _statements(line))


def _spaced(line: str) -> str:
    """`doctest` insists on a space after a prompt."""
    is_cramped = line.startswith((">>>", "...")) and line[3:4] not in ("", " ")
    return f"{line[:3]} {line[3:]}" if is_cramped else line


def _statements(source: str) -> list[ast.stmt]:
    tree = parse(source)
    return tree.body if tree else []


def bare_string(node: ast.AST) -> str | None:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return text
    return None


def _strings(tree: ast.AST) -> list[str]:
    """Docstrings, also those that an import has pushed from first place."""
    return [text for node in ast.walk(tree) if (text := bare_string(node))]


def _bound_names(tree: ast.AST) -> set[str]:
    return {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
    }


def is_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr=method))):
            return method.startswith("assert")
    return isinstance(node, ast.Assert)
