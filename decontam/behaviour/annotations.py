"""Example arguments of the types that a function's annotations declare."""

import ast

from cruxtune.programs.syntax import salvage

_EXAMPLES = {
    "str": "'one or two'",
    "int": "3",
    "list": "['one', 'two', 'one']",
    "list of int": "[3, 1, 2, 1]",
    "dict": "{'one': 2, 'two': 1}",
}


def declared_values(code: str, name: str) -> dict[int, tuple[str, str]]:
    """For each annotated parameter of `name`, by position: its type and a value of that type."""
    for node in (salvage(code) or ast.Module([], [])).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            kinds = enumerate(_kind(a.annotation) for a in node.args.posonlyargs + node.args.args)
            return {i: (kind.split()[0], _EXAMPLES[kind]) for i, kind in kinds if kind in _EXAMPLES}
    return {}


def _kind(annotation: ast.expr | None) -> str:
    match annotation:
        case ast.Subscript(ast.Name("list" | "List"), ast.Name("int")):
            return "list of int"
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return name.lower()
    return ""
