"""Constant folding: evaluate operators and built-ins on literals, within small bounds."""

import binascii
import builtins
import operator
from collections.abc import Callable
from typing import Any

from cruxtune.programs.canonical.terms import Term, constant, value_of

_LARGEST = 10**12
_LONGEST = 500

_FUNCTIONS = "abs all any bool chr dict float int len list max min ord round sorted str sum tuple"
_METHODS = (
    "capitalize count endswith find isalpha isdigit islower isupper join lower lstrip replace "
    "rstrip split startswith strip swapcase title upper encode"
)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "neg": operator.neg,
    "<": operator.lt,
    "==": operator.eq,
    "is": lambda left, right: repr(left) == repr(right),
    "in": lambda item, container: item in container,
    "[]": operator.getitem,
    "[:]": lambda sequence, *bounds: sequence[slice(*bounds)],
    ".decode()": bytes.decode,
    ".fromhex()": bytes.fromhex,
    "b64decode()": binascii.a2b_base64,
    "eval()": {"True": True, "False": False}.__getitem__,
    **{f"{name}()": getattr(builtins, name) for name in _FUNCTIONS.split()},
    **{f".{name}()": getattr(str, name) for name in _METHODS.split()},
}
FOLDABLE = frozenset(_OPERATIONS)


def fold(term: Term) -> Term | None:
    """The literal that `term` comes to, or None if it raises or could be large."""
    operands = [value_of(child) for child in term[1:]]
    if ... in operands or not _is_cheap(term[0], operands):
        return None
    try:
        return _literal(_OPERATIONS[term[0]](*operands))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None


def _is_cheap(operation: str, operands: list[Any]) -> bool:
    numbers = [abs(value) for value in operands if isinstance(value, int | float)]
    if operation == "%":
        return len(numbers) == 2
    if operation in ("**", "<<", "round()") or (operation == "*" and len(numbers) == 1):
        return max(numbers, default=0) <= 64
    return all(len(repr(value)) <= _LONGEST for value in operands)


def _literal(value: Any) -> Term:
    if isinstance(value, int) and abs(value) > _LARGEST:
        raise OverflowError
    if len(repr(value)) > _LONGEST or (isinstance(value, dict) and value):
        raise OverflowError
    if isinstance(value, list | tuple | dict):
        return (type(value).__name__, *map(_literal, value))
    return constant(value)
