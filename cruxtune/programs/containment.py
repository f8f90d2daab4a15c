"""Tell from its syntax alone that a program can reach nothing but its own values."""

import ast
import builtins

_HARMLESS = (
    "abs all any ascii bin bool bytearray bytes chr dict divmod enumerate filter float format "
    "frozenset hex int isinstance iter len list map max min next oct ord pow print range repr "
    "reversed round set slice sorted str sum tuple zip"
)
_REACHING_BUILTINS = frozenset(
    name for name in vars(builtins) if not name.endswith(("Error", "Exception", "Iteration"))
).difference(_HARMLESS.split())
_METHODS = frozenset(
    name
    for kind in (str, bytes, list, dict, set, int, float)
    for name in dir(kind)
    if not name.startswith("_")
)
# A class or a generator can leave code behind that runs when it is collected.
_REACHING_NODES = frozenset(
    {ast.Import, ast.ImportFrom, ast.ClassDef, ast.AsyncFunctionDef, ast.Yield, ast.YieldFrom}
    | {ast.MatchClass}
)


def is_self_contained(module: ast.Module) -> bool:
    """Whether `module` only defines functions that compute with plain values.

    Such programs cannot see or change each other, so several may share one sandboxed process.
    This is no substitute for the sandbox: they can still loop for ever or fill the memory.
    """
    if not all(type(node) is ast.FunctionDef and not node.decorator_list for node in module.body):
        return False
    for node in ast.walk(module):
        if type(node) is ast.Name:
            if node.id in _REACHING_BUILTINS or node.id.startswith("__"):
                return False
        elif type(node) is ast.Attribute:
            if node.attr not in _METHODS or type(node.ctx) is not ast.Load:
                return False
        elif type(node) in _REACHING_NODES:
            return False
    return True
