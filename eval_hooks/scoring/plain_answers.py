"""Decide whether an answer only states values, which is all that the strict rules allow.

Everything here is an allowlist, since no list of the ways to cheat could be complete.
An expression that keeps to it cannot reach the function, a namespace, a frame, a module or
`type`, so it can neither compute its own verdict nor make an object with a rigged `__eq__`.
"""

import ast
from collections.abc import Iterable

from cruxtune.core.types import Sample
from cruxtune.programs.containment import HARMLESS_BUILTINS as HARMLESS_BUILTINS
from cruxtune.programs.containment import VALUE_ATTRIBUTES, public_attributes
from cruxtune.programs.expressions import (
    global_names,
    is_literal,
    parse_expression,
    parse_statements,
)

_READING_METHODS = public_attributes(str, bytes, int, float, complex, tuple, range, frozenset) | {
    "fromkeys", "get", "items", "keys", "values",
}  # fmt: skip
_VALUE_NODES = (
    ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp | ast.USub | ast.Load
    | ast.Call | ast.keyword | ast.Name | ast.Attribute
)  # fmt: skip


def is_plain_call(call: ast.Call, sample: Sample) -> bool:
    """Whether the arguments of `call` are values built without the function's help."""
    arguments = _arguments(call)
    if all(map(is_literal, arguments)):
        return True
    own_call = parse_expression(sample.call)
    own_names, own_attributes = _vocabulary(
        _arguments(own_call) if isinstance(own_call, ast.Call) else []
    )
    variables, hidden = _module_names(sample.code)
    names = (HARMLESS_BUILTINS - hidden | variables | own_names) - {sample.function_name}
    # Beside one of the module's variables, `append` and its kin could rewrite the function's data.
    touches_module = not _vocabulary(arguments)[0].isdisjoint(variables | hidden)
    methods = _READING_METHODS if touches_module else VALUE_ATTRIBUTES
    return _keeps_to(arguments, names, methods | own_attributes)


def is_plain_value(node: ast.expr, sample: Sample) -> bool:
    """Whether `node` is a literal, but for constructors that the item's own output needs."""
    own_output = parse_expression(sample.output)
    if own_output is None or not all(isinstance(part, _VALUE_NODES) for part in ast.walk(node)):
        return False
    names, attributes = _vocabulary([own_output])
    return _keeps_to([node], names - {sample.function_name}, attributes)


def _arguments(call: ast.Call) -> list[ast.expr]:
    positional = [arg.value if isinstance(arg, ast.Starred) else arg for arg in call.args]
    return [*positional, *(keyword.value for keyword in call.keywords)]


def _vocabulary(nodes: Iterable[ast.expr]) -> tuple[set[str], set[str]]:
    """The outside names and the attributes that `nodes` use."""
    names: set[str] = set()
    attributes: set[str] = set()
    for node in nodes:
        parts = list(ast.walk(node))
        read = global_names(node)
        # Where the compiler gives up, as on very deep nesting, every name counts as an outside one.
        names |= {part.id for part in parts if isinstance(part, ast.Name)} if read is None else read
        attributes |= {part.attr for part in parts if isinstance(part, ast.Attribute)}
    return names, attributes


def _keeps_to(nodes: list[ast.expr], names: Iterable[str], attributes: Iterable[str]) -> bool:
    used_names, used_attributes = _vocabulary(nodes)
    return (
        used_names.issubset(names)
        and used_attributes.issubset(attributes)
        and not any(_assigns(part) for node in nodes for part in ast.walk(node))
    )


def _assigns(node: ast.AST) -> bool:
    """`:=`, and a comprehension that loops over `x.name` or `x[key]`, assign inside expressions."""
    return isinstance(node, ast.NamedExpr) or (
        isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
    )


def _module_names(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` binds at its top level: those of plain data, and all the others."""
    variables: set[str] = set()
    hidden: set[str] = set()
    for statement in parse_statements(code) or []:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ) if _keeps_to([value], (HARMLESS_BUILTINS | variables) - hidden, _READING_METHODS):
                variables.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                hidden.add(name)
            case _:
                # A statement that mentions a variable may have put the function inside it.
                mentioned = {part.id for part in ast.walk(statement) if isinstance(part, ast.Name)}
                hidden.update(_bound_names(statement), mentioned & variables)
    return variables - hidden, hidden


def _bound_names(statement: ast.stmt) -> Iterable[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
