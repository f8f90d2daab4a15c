"""Call a program's functions many times inside the sandbox, each call with a budget of steps.

Steps, unlike seconds, run out at the same place on every machine, and in microseconds.
"""

import __future__

import ast
import builtins
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import length_hint
from types import CodeType
from typing import Any

from cruxtune.decontam.behaviour.stand_ins import import_module
from cruxtune.programs.embedded_tests import is_main_guard
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

FILENAME = "<program>"
FAILED = object()
"""Stands for the result of a call that raised or did not end."""

_STEP = "__step__"
_STEPS_TO_LOAD = 1_000_000
_SECONDS_TO_LOAD = 1.0
SECONDS_PER_CALL = 0.05
"""For what steps do not count: comprehensions, and work on very large values."""
_MAX_OVERRUNS = 36
_UNEVALUATED_ANNOTATIONS = __future__.annotations.compiler_flag


class Program:
    """A module whose every call starts from the same state."""

    def __init__(self, tree: ast.Module | None, *, timed: bool = True) -> None:
        """After some calls have run out of time or memory, the rest fail untried.

        If calls are not `timed`, the caller sets one limit for them all, and one overrun is enough.
        """
        self.tree = tree or ast.Module([], [])
        meter(self.tree.body)
        self._timed, self.overruns_left = timed, _MAX_OVERRUNS if timed else 1
        self.stateful = not all(map(_is_stateless, self.tree.body))
        self.lacks_names = False
        """Whether a call has failed for want of a global, such as an import."""
        self._parts = []
        for node in self.tree.body:
            with suppress(SyntaxError):  # Such as a `return` outside a function.
                self._parts.append(compile_module(ast.Module([node], [])))
        self.namespace: dict[str, Any] = {}
        self._load()

    def call(self, function: CodeType, arguments: Sequence[Any], steps: int) -> object:
        """The result of what the expression `function` names, or `FAILED`."""
        if self.overruns_left <= 0:
            return FAILED
        if self.stateful:
            self._load()
        budget = repeat(None, steps)
        self.namespace[_STEP] = budget.__next__
        try:
            if self._timed:
                with cpu_limit(SECONDS_PER_CALL):
                    result = eval(function, self.namespace)(*arguments)
            else:
                result = eval(function, self.namespace)(*arguments)
        except (OutOfTime, MemoryError):
            self.overruns_left -= 1
            return FAILED
        except BaseException as error:
            self.lacks_names |= type(error) is NameError
            return FAILED
        return result if length_hint(budget) else FAILED

    def _load(self) -> None:
        """Run the module, less the statements that fail, such as a test with a blank in it."""
        self.namespace = {
            "__name__": "program",
            "__builtins__": _BUILTINS,
            _STEP: repeat(None, _STEPS_TO_LOAD).__next__,
        }
        for part in list(self._parts):
            try:
                with cpu_limit(_SECONDS_TO_LOAD):
                    exec(part, self.namespace)
            except BaseException:
                self._parts.remove(part)


_BUILTINS: dict[str, Callable[..., object]] = {
    **vars(builtins),
    "__import__": import_module,
    "print": lambda *arguments, **keywords: None,
    "exit": sys.exit,
    "quit": sys.exit,
    "xrange": range,
}


def compile_module(tree: ast.Module) -> CodeType:
    """Annotations are left unevaluated, since they often name what was never imported."""
    code: CodeType = compile(tree, FILENAME, "exec", _UNEVALUATED_ANNOTATIONS)
    return code


def meter(statements: list[ast.stmt]) -> None:
    """Charge a step at the start of each loop's body and each function's."""
    for node in statements:
        for block in _blocks(node):
            meter(block)
        if isinstance(node, ast.For | ast.While | ast.FunctionDef):
            at = {"lineno": node.lineno, "col_offset": node.col_offset}
            step = ast.Call(ast.Name(_STEP, ast.Load(), **at), [], [], **at)
            node.body.insert(0, ast.Expr(step, **at))


def _blocks(node: ast.stmt) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        yield getattr(node, field, [])
    for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield clause.body


def _is_stateless(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(args=ast.arguments(defaults=defaults), decorator_list=decorators):
            kinds = {getattr(each, "id", None) for each in decorators}
            is_plain = kinds <= {"staticmethod", "classmethod"}
            return is_plain and all(isinstance(value, ast.Constant) for value in defaults)
        case ast.ClassDef(body=body, decorator_list=[]):
            return all(map(_is_stateless, body))
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("print"))):
            return True
    return isinstance(node, ast.Import | ast.ImportFrom | ast.Assert) or is_main_guard(node)
