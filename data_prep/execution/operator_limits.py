"""The paper's limits on binary operators, checked on their operands at run time.

The tree is rewritten so that each operator shows its operands to a check first. This costs a
function call an operation, where tracing opcodes would slow every instruction.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.survey import Survey

OPERATOR_FILTERS = frozenset(
    {"float", "true_division", "power", "large_integers", "long_sequences"}
)
SMALL = 3
"""Of two integers or two sequences, one must be at most this large or this long."""

_METHODS: dict[type[ast.operator], str] = {
    ast.Add: "__add__",
    ast.Sub: "__sub__",
    ast.Mult: "__mul__",
    ast.MatMult: "__matmul__",
    ast.Div: "__truediv__",
    ast.FloorDiv: "__floordiv__",
    ast.Mod: "__mod__",
    ast.Pow: "__pow__",
    ast.LShift: "__lshift__",
    ast.RShift: "__rshift__",
    ast.BitAnd: "__and__",
    ast.BitOr: "__or__",
    ast.BitXor: "__xor__",
}
# No source text can spell these names, so they cannot clash with a program's own.
_LEFT, _CHECK, _OWNER, _KEY = "<left>", "<check>", "<owner>", "<key>"
_LOAD, _STORE = ast.Load(), ast.Store()


class OperatorLimits:
    """Holds the first breach of a run, since the program may catch the exception."""

    def __init__(self, filters: frozenset[str]) -> None:
        self.filters = filters
        self.breach: RejectedError | None = None

    def names(self) -> dict[str, Any]:
        """What rewritten code must find among its builtins."""
        return {_CHECK: self.check, _LEFT: lambda value: _LeftOperand(value, self)}

    def check(self, method: str, left: Any, right: Any) -> Any:
        """Return `right` if the operation keeps to the limits."""
        if method == "__truediv__":
            self._report("true_division", "divides with /")
        elif method == "__pow__":
            self._report("power", "raises to a power")
        if isinstance(left, int) and isinstance(right, int):
            if abs(left) > SMALL and abs(right) > SMALL:
                self._report("large_integers", f"operates on two integers larger than {SMALL}")
        elif isinstance(left, (str, list)) and isinstance(right, (str, list)):
            if len(left) > SMALL and len(right) > SMALL:
                self._report("long_sequences", f"operates on two sequences longer than {SMALL}")
        elif isinstance(left, float) or isinstance(right, float):
            self._report("float", "operates on a float")
        return right

    def _report(self, reason: str, detail: str) -> None:
        if reason in self.filters:
            self.breach = self.breach or RejectedError(reason, detail)
            raise self.breach


class _LeftOperand:
    """Takes the place of an operator's left operand, and so gets to see both."""

    __slots__ = ("limits", "value")

    def __init__(self, value: Any, limits: OperatorLimits) -> None:
        self.value = value
        self.limits = limits


def _checked(method: str) -> Callable[[_LeftOperand, Any], Any]:
    apply = getattr(operator, method)
    return lambda left, right: apply(left.value, left.limits.check(method, left.value, right))


for _method in _METHODS.values():
    setattr(_LeftOperand, _method, _checked(_method))


def add_operator_checks(survey: Survey) -> None:
    """Rewrite the tree in place. Each operand is still evaluated once, in the same order."""
    # In a `case` pattern, `1 + 2j` spells one number and must stay as it is.
    patterns = {node.value for node in survey.nodes(ast.MatchValue)}
    patterns.update(key for node in survey.nodes(ast.MatchMapping) for key in node.keys)
    for operation in survey.nodes(ast.BinOp):
        if operation not in patterns:
            operation.left = _call(_LEFT, [operation.left], _place(operation))
    for update in survey.nodes(ast.AugAssign):
        place = _place(update)
        method = ast.Constant(_METHODS[type(update.op)], None, **place)
        operands = [method, _current_value(update.target, place), update.value]
        update.value = _call(_CHECK, operands, place)


def _current_value(target: ast.Name | ast.Attribute | ast.Subscript, place: Any) -> ast.expr:
    """An expression that reads the target of `+=` without evaluating its parts again."""
    if isinstance(target, ast.Name):
        return ast.Name(target.id, _LOAD, **place)
    target.value = ast.NamedExpr(ast.Name(_OWNER, _STORE, **place), target.value, **place)
    owner = ast.Name(_OWNER, _LOAD, **place)
    if isinstance(target, ast.Attribute):
        return ast.Attribute(owner, target.attr, _LOAD, **place)
    target.slice = ast.NamedExpr(ast.Name(_KEY, _STORE, **place), target.slice, **place)
    return ast.Subscript(owner, ast.Name(_KEY, _LOAD, **place), _LOAD, **place)


def _call(name: str, arguments: list[ast.expr], place: Any) -> ast.Call:
    return ast.Call(ast.Name(name, _LOAD, **place), arguments, [], **place)


def _place(node: ast.expr | ast.stmt) -> dict[str, int]:
    return {"lineno": node.lineno, "col_offset": node.col_offset}
