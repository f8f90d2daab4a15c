"""The calls that `reading` puts in a script and `running` answers, and the syntax they look for."""

import ast
import builtins

ARGUMENT, SHOW, INNER, FINISH = "__argument__", "__show__", "__inner__", "__finish__"


def hook(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def callee(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return None


def is_print(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Attribute(attr="stdout"), "write"), [_]):
            return True
        case ast.Call(_, [_, *_]):
            return callee(node) in ("print", "pprint")
    return False


def is_constant(value: ast.AST) -> bool:
    """Whether it reads no variable."""
    nodes = list(ast.walk(value))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return all(n.id in bound or (n in called and hasattr(builtins, n.id)) for n in names)
