"""Take out of a program the tests that it carries: asserts, test functions and doctests."""

import ast

from cruxtune.programs.stated_calls import CANDIDATE, bare_string, is_assertion
from cruxtune.programs.syntax import parse

_TEST_MODULES = frozenset({"doctest", "pytest", "unittest"})


def without_tests(code: str) -> str:
    """`code` without its tests, nor any docstring that shows a call: both give answers away."""
    if (tree := parse(code)) is None:
        return code
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    lines = [line.encode(errors="surrogatepass") for line in code.split("\n")]
    cuts = [(node, b"") for node in tree.body if _is_test(node, functions)]
    removed = {node for node, _ in cuts}
    for owner in (tree, *(n for top in tree.body if top not in removed for n in ast.walk(top))):
        body = getattr(owner, "body", None)
        for node in body if isinstance(body, list) else ():
            if (text := bare_string(node)) and _shows_a_call(text, functions):
                cuts.append((node, b"pass" if len(body) == 1 else b""))  # type: ignore[arg-type]
    for node, filler in sorted(cuts, key=lambda cut: (-cut[0].lineno, -cut[0].col_offset)):
        first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) - 1
        last = (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        if not before.strip() and after.strip()[:1] in (b"", b"#"):
            lines[first : last + 1] = [before + filler] if filler else []
        else:
            lines[first : last + 1] = [before + b"pass" + after]
    return b"\n".join(lines).decode(errors="surrogatepass").strip()


def is_main_guard(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name("__name__"))):
            return True
    return False


def _shows_a_call(text: str, functions: set[str]) -> bool:
    return ">>>" in text or any(f"{name}(" in text for name in functions)


def _is_test(statement: ast.stmt, functions: set[str]) -> bool:
    match statement:
        case ast.FunctionDef(name, ast.arguments(args=parameters)):
            takes = [parameter.arg for parameter in parameters]
            is_named_so = name.startswith(("test", "check", "main")) and takes in ([], [CANDIDATE])
            return is_named_so and any(map(is_assertion, ast.walk(statement)))
        case ast.ClassDef(name, bases):
            is_named_so = name.startswith("Test") or "TestCase" in "".join(map(ast.dump, bases))
            return is_named_so and any(map(is_assertion, ast.walk(statement)))
        case ast.Import([ast.alias(module)]) | ast.ImportFrom(module):
            return module in _TEST_MODULES
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(module)))):
            return module in _TEST_MODULES
        case ast.Expr(ast.Call(ast.Name(name))):
            return name == "print" or name in functions
    return isinstance(statement, ast.Assert) or is_main_guard(statement)
