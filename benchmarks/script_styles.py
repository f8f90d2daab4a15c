"""Write a function's body as a top-level script, for `decontam_behaviour.py`."""

import ast
import json
import textwrap

from cruxtune.io.definitions import definitions, statements
from cruxtune.programs.expressions import is_literal
from cruxtune.programs.inputs import argument_value
from cruxtune.programs.syntax import parse_arguments

STYLES = {
    "scripts: assigned, printed": ("assigned", "print({})"),
    "scripts: assigned, left in a variable": ("assigned", "result = {}"),
    "scripts: in main(), printed with a label": (
        "main",
        "answer = {}\nprint(f'Result: {{answer}}')",
    ),
    "scripts: literals from input()": ("literals", "print({})"),
    "scripts: words from input()": ("words", "print({})"),
    "scripts: JSON from stdin": ("json", "sys.stdout.write(str({}) + '\\n')"),
}
"""How each takes its arguments, and what stands in the place of `return`."""


def as_script(code: str, name: str, given: str, style: str) -> tuple[str, str] | None:
    """The script, with its variables renamed, and its standard input."""
    source, ending = STYLES[style]
    function, call = definitions(code).get(name), parse_arguments(given)
    if function is None or call is None or len(call.args) != len(function.args.args):
        return None
    function = ast.parse(ast.unparse(function)).body[0]
    _rename(function)
    names = [argument.arg for argument in function.args.args]
    if (opening := _opening(source, names, call.args)) is None:
        return None
    body = [node for node in function.body if not _is_docstring(node)]
    module = _Returns(ending, _final_returns(body)).visit(ast.Module(body, []))
    script = f"{opening[0]}\n{ast.unparse(module)}"
    if source == "main":
        script = f"def main():\n{textwrap.indent(script, '    ')}\n\n"
        script += "if __name__ == '__main__':\n    main()"
    others = [ast.unparse(n) for n in statements(code) if getattr(n, "name", None) != name]
    imports = [f"import {module}" for module in ("ast", "json", "sys") if f"{module}." in script]
    return "\n".join([*imports, *others, script]), opening[1]


def _opening(source: str, names: list[str], values: list[ast.expr]) -> tuple[str, str] | None:
    """The statements that set the arguments, and the standard input."""
    texts, plain = list(map(ast.unparse, values)), list(map(argument_value, values))
    if source in ("assigned", "main"):
        return "\n".join(f"{n} = {text}" for n, text in zip(names, texts, strict=True)), ""
    if not all(map(is_literal, values)):
        return None
    if source == "literals":
        return "\n".join(f"{n} = ast.literal_eval(input())" for n in names), "\n".join(texts)
    if source == "json":
        lines = ["data = json.load(sys.stdin)", *(f"{n} = data['{n}']" for n in names)]
        record = dict(zip(names, plain, strict=True))
        try:
            return "\n".join(lines), json.dumps(record)
        except TypeError:
            return None
    lines, stdin = [], []
    for name, value in zip(names, plain, strict=True):
        match value:
            case str():
                lines.append(f"{name} = input()")
            case int() | float():
                lines.append(f"{name} = {type(value).__name__}(input('Enter a number: '))")
            case [int(), *_]:
                lines += ["size = int(input())", f"{name} = list(map(int, input().split()))"]
                value = f"{len(value)}\n{' '.join(map(str, value))}"
            case [str(), *_]:
                lines.append(f"{name} = input().split()")
                value = " ".join(map(str, value))
            case _:
                return None
        stdin.append(f"{value}\n")
    return "\n".join(lines), "".join(stdin)


class _Returns(ast.NodeTransformer):
    def __init__(self, ending: str, final: list[ast.stmt]) -> None:
        self._ending, self._final = ending, final

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        text = self._ending.format(ast.unparse(node.value) if node.value else "None")
        return ast.parse(text if node in self._final else f"{text}\nsys.exit()").body


def _final_returns(body: list[ast.stmt]) -> list[ast.stmt]:
    if body and isinstance(last := body[-1], ast.If):
        return _final_returns(last.body) + _final_returns(last.orelse)
    return body[-1:]


def _rename(function: ast.AST) -> None:
    nodes = list(ast.walk(function))
    bound = [n.arg for n in nodes if isinstance(n, ast.arg)]
    bound += [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    new = {name: f"v{number}" for number, name in enumerate(dict.fromkeys(bound))}
    for node in nodes:
        if isinstance(node, ast.arg):
            node.arg = new[node.arg]
        elif isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
