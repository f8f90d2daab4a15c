"""Spell an operation as Python does, with a blank for each operand, and say which are indexed."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from cruxtune.programs.tracing.probing import at
from cruxtune.programs.tracing.values import abridge

NEEDS_NO_ITEMS = frozenset({"any", "all"})
"""Their result follows from the last item that they draw."""

_COUNTING_FUNCTIONS = frozenset({"len", "enumerate"})
_COUNTING_METHODS = frozenset(
    {"find", "rfind", "index", "rindex", "center", "ljust", "rjust", "zfill"}
)
_METHODS_WITH_POSITION = frozenset({"insert", "pop"})
_NEAREST = 2
"""A constant position up to this one needs no counting. Nor does one from the end."""

_INFIX: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>", ast.BitOr: "|",
    ast.BitXor: "^", ast.BitAnd: "&", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.Is: "is", ast.IsNot: "is not", ast.In: "in",
    ast.NotIn: "not in",
}  # fmt: skip
_PREFIX: dict[type, str] = {ast.Not: "not ", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}


class Spelling:
    """Its methods give templates for `str.format`, and meet the operands in Python's own order.

    `operand` is given each one and whether it is indexed. It returns the expression to put in its
    place, and its part of the template.
    """

    OPERATIONS = (
        ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript, ast.Attribute, ast.JoinedStr,
    )  # fmt: skip

    def __init__(self, operand: Callable[[ast.expr, bool], tuple[ast.expr, str]]) -> None:
        self._operand = operand

    def expression(self, node: ast.expr) -> str:
        match node:
            case ast.Call():
                return self._call(node)
            case ast.BinOp():
                left, right = self._take(node, "left"), self._take(node, "right")
                return f"{left} {_INFIX[type(node.op)]} {right}"
            case ast.Compare():
                text = self._take(node, "left")
                for index, operator in enumerate(node.ops):
                    text += f" {_INFIX[type(operator)]} {self._take_item(node.comparators, index)}"
                return text
            case ast.Subscript():
                return f"{self._take(node, 'value', _counts(node.slice))}[{self._position(node)}]"
            case ast.UnaryOp():
                return _PREFIX[type(node.op)] + self._take(node, "operand")
            case ast.Attribute():
                return f"{self._take(node, 'value')}.{node.attr}"
        assert isinstance(node, ast.JoinedStr)
        return f'f"{self._formatted(node)}"'

    def statement(self, node: ast.Assign | ast.AugAssign | ast.Delete) -> str:
        if isinstance(node, ast.Delete):
            return f"del {self._targets(node.targets)}"
        if isinstance(node, ast.Assign):
            value = self._take(node, "value")
            return f"{self._targets(node.targets)} = {value}"
        symbol = f" {_INFIX[type(node.op)]}= "
        if not isinstance(node.target, ast.Name):
            return self.expression(node.target) + symbol + self._take(node, "value")
        # Python has just read the variable itself, so reading it again changes nothing.
        old, text = self._operand(ast.Name(node.target.id, ast.Load(), **at(node)), False)
        text += symbol + self._take(node, "value")
        both = ast.Tuple([old, node.value], ast.Load(), **at(node))
        node.value = ast.Subscript(both, ast.Constant(1, **at(node)), ast.Load(), **at(node))
        return text

    def _targets(self, targets: list[ast.expr]) -> str:
        """Several are left as source: one is stored before the operands of the next are read."""
        if len(targets) == 1 and isinstance(targets[0], ast.Subscript | ast.Attribute):
            return self.expression(targets[0])
        return ", ".join(map(literal_text, targets))

    def _call(self, node: ast.Call) -> str:
        function, counts = node.func, False
        if isinstance(function, ast.Name):
            text, counts = function.id, function.id in _COUNTING_FUNCTIONS
        elif isinstance(function, ast.Attribute):
            indexed = function.attr in _COUNTING_METHODS or (
                function.attr in _METHODS_WITH_POSITION and any(map(_counts, node.args[:1]))
            )
            text = f"{self._take(function, 'value', indexed)}.{function.attr}"
        else:
            text = self._take(node, "func")
        arguments = [self._take_item(node.args, index, counts) for index in range(len(node.args))]
        for keyword in node.keywords:
            prefix = f"{keyword.arg}=" if keyword.arg else "**"
            arguments.append(prefix + self._take(keyword, "value"))
        return f"{text}({', '.join(arguments)})"

    def _position(self, node: ast.Subscript) -> str:
        if not isinstance(part := node.slice, ast.Slice):
            return self._take(node, "slice")
        names = ("lower", "upper", "step") if part.step else ("lower", "upper")
        return ":".join([self._take(part, name) if getattr(part, name) else "" for name in names])

    def _formatted(self, node: ast.JoinedStr) -> str:
        text = ""
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                text += "{{" + self._take(part, "value")
                text += f"!{chr(part.conversion)}" if part.conversion > 0 else ""
                if isinstance(part.format_spec, ast.JoinedStr):
                    text += f":{self._formatted(part.format_spec)}"
                text += "}}"
            elif isinstance(part, ast.Constant):
                text += _escaped(repr(part.value)[1:-1])
        return text

    def _take(self, node: Any, name: str, indexed: bool = False) -> str:
        replacement, text = self._operand(getattr(node, name), indexed)
        setattr(node, name, replacement)
        return text

    def _take_item(self, nodes: list[ast.expr], index: int, indexed: bool = False) -> str:
        if isinstance(nodes[index], ast.Starred):
            return f"*{self._take(nodes[index], 'value')}"
        nodes[index], text = self._operand(nodes[index], indexed)
        return text


def is_constant(node: ast.expr | None) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
            return True
        case ast.List() | ast.Tuple() | ast.Set():
            return all(map(is_constant, node.elts))
        case ast.Dict():
            return all(map(is_constant, (*node.keys, *node.values)))
    return False


def literal_text(node: ast.expr) -> str:
    """The source of `node` on one line, as part of a template."""
    if isinstance(node, ast.Constant) and type(node.value) is str:
        return _escaped(abridge(repr(node.value)))
    return _escaped(abridge(ast.unparse(node).replace("\n", "\\n")))


def dotted_name(node: ast.expr) -> str:
    """Such as `x` or `self.items`, or else empty."""
    if isinstance(node, ast.Attribute):
        return (owner := dotted_name(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def assigned_names(targets: Iterable[ast.expr], *, stored_only: bool = False) -> tuple[str, ...]:
    """The variables that `targets` bind, or else reach into: `a` for `a[0]` and for `a.sort()`."""
    names: list[str] = []
    for node in targets:
        match node:
            case ast.Name():
                names.append(node.id)
            case ast.Tuple() | ast.List():
                names += assigned_names(node.elts, stored_only=stored_only)
            case ast.Starred():
                names += assigned_names([node.value], stored_only=stored_only)
            case (
                ast.Subscript(value=owner)
                | ast.Attribute(value=owner)
                | ast.Call(func=ast.Attribute(value=owner))
            ) if not stored_only:
                names += assigned_names([owner])
    return tuple(dict.fromkeys(names))


def _counts(position: ast.expr | None) -> bool:
    """Whether finding `position` takes counting."""
    match position:
        case ast.Slice(step=step):
            strides = step is not None and not isinstance(step, ast.UnaryOp)
            return strides or _counts(position.lower) or _counts(position.upper)
        case ast.Constant(value=value):
            return isinstance(value, int) and value > _NEAREST
    return position is not None and not is_constant(position)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
