"""Rename a sample's variables to x1, x2, ..., keeping its behaviour and its formatting."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from cruxtune.core.types import Sample
from cruxtune.programs.syntax import parse

_READ_NAMES_AS_TEXT = frozenset({"dir", "eval", "exec", "globals", "locals", "vars"})
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass
class _Scope:
    node: ast.AST
    parent: "_Scope | None" = None
    bound: set[str] = field(default_factory=set)
    outer: dict[str, ast.Global | ast.Nonlocal] = field(default_factory=dict)

    def owner(self, name: str, *, nested: bool = False) -> "_Scope | None":
        """The scope whose variable `name` means here; None for a built-in."""
        hidden = nested and isinstance(self.node, ast.ClassDef)
        if self.parent is None:
            return self if name in self.bound or name in self.outer else None
        if isinstance(self.outer.get(name), ast.Global) and not hidden:
            return self.module
        if name in self.bound and name not in self.outer and not hidden:
            return self
        return self.parent.owner(name, nested=True)

    @property
    def module(self) -> "_Scope":
        return self.parent.module if self.parent else self


def rename_variables(sample: Sample) -> Sample:
    """`sample` with its variables numbered in order of appearance, in the code and the input.

    Functions, classes, imports and attributes keep their names, and so does a variable whose name
    the program may depend on. Code that does not parse comes back as it is.
    """
    head = sample.code + "\n"
    tree = parse(head + sample.call)
    if tree is None or any(
        isinstance(node, ast.Name) and node.id in _READ_NAMES_AS_TEXT for node in ast.walk(tree)
    ):
        return sample
    edits = _rename(tree)
    code, call = _edit(head + sample.call, edits, len(head.encode(errors="replace")))
    edited = parse(code + call)
    if edited and ast.dump(edited) == ast.dump(tree):
        code = code.removesuffix("\n")
    else:
        # Positions inside f-strings can be wrong before Python 3.12, and f"{x=}" prints its name.
        code, call = ast.unparse(ast.Module(tree.body[:-1], [])), ast.unparse(tree.body[-1])
    return replace(sample, code=code, input=call[len(sample.function_name) + 1 : -1])


def _rename(tree: ast.Module) -> list[tuple[ast.AST, str, str]]:
    """Rename in `tree`, and return each changed node with its old and its new name."""
    visits = list(_walk(tree, _Scope(tree)))
    fixed = _fixed_names(visits)
    mentions = [
        (node, name) for node, scope in visits for name in _variables(node, scope) - fixed
    ] + [(keyword, keyword.arg) for keyword in _own_keywords(visits) if keyword.arg not in fixed]
    renamed = {id(node) for node, _ in mentions}
    taken = fixed | {n.id for n, _ in visits if isinstance(n, ast.Name) and id(n) not in renamed}
    fresh = (name for number in count(1) if (name := f"x{number}") not in taken)
    names: dict[str, str] = {}
    edits = []
    for node, old in sorted(mentions, key=lambda mention: (_span(mention[0]), mention[1])):
        assert old is not None
        new = names[old] = names.get(old) or next(fresh)
        edits.append((node, old, new))
    for node in {id(node): node for node, _, _ in edits}.values():
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [names.get(name, name) for name in node.names]
        else:
            key = next(key for key in ("id", "arg", "name") if hasattr(node, key))
            setattr(node, key, names[getattr(node, key)])
    return edits


def _walk(node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.AST, _Scope]]:
    """Each node with the scope that it is evaluated in, recording bindings on the way."""
    yield node, scope
    if isinstance(node, ast.Global | ast.Nonlocal):
        scope.outer.update(dict.fromkeys(node.names, node))
        if isinstance(node, ast.Global):
            scope.module.bound.update(node.names)
    elif not isinstance(getattr(node, "ctx", None), ast.Load):
        scope.bound.update(_names(node))
    for child, home in _children(node, scope):
        yield from _walk(child, home)


def _children(node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.AST, _Scope]]:
    """Defaults, decorators and the like stand inside a scope's text but run outside it."""
    inner = _Scope(node, scope) if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else scope
    if isinstance(node, _COMPREHENSIONS):
        inner = _Scope(node, scope)
    body = getattr(node, "body", ())
    for child in ast.iter_child_nodes(node):
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            inside = child is body or (isinstance(body, list) and child in body)
            outside = not inside and not isinstance(child, ast.arguments)
        else:
            outside = _runs_outside(child, node, scope)
        home = inner.parent if outside and inner.parent else inner
        while isinstance(node, ast.NamedExpr) and child is node.target and home.parent:
            if not isinstance(home.node, _COMPREHENSIONS):
                break
            home = home.parent
        yield child, home


def _runs_outside(child: ast.AST, node: ast.AST, scope: _Scope) -> bool:
    if isinstance(node, ast.arguments | ast.arg):
        return not isinstance(child, ast.arg)
    return isinstance(scope.node, _COMPREHENSIONS) and child is scope.node.generators[0].iter


def _names(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(id=name) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
            return {name}
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            return set(names)
        case ast.alias():
            return {node.asname or node.name.partition(".")[0]}
    label = getattr(node, "name", None)
    return {label} if isinstance(label, str) else set()


def _variables(node: ast.AST, scope: _Scope) -> set[str]:
    return {name for name in _names(node) if scope.owner(name)}


def _fixed_names(visits: list[tuple[ast.AST, _Scope]]) -> set[str]:
    """Names that are not variables, or that something other than the compiler looks up."""
    module = visits[0][1]
    # Until the module assigns to the name of a built-in, that name still means the built-in.
    fixed = module.bound & set(vars(builtins))
    parameters = {node.arg for node, _ in visits if isinstance(node, ast.arg)}
    has_methods = any(isinstance(node, ast.ClassDef) for node, _ in visits)
    own = {id(keyword) for keyword in _own_keywords(visits)}
    for node, scope in visits:
        if not isinstance(node, ast.Name | ast.arg | ast.ExceptHandler | ast.Global | ast.Nonlocal):
            fixed |= _names(node)
        if isinstance(scope.node, ast.ClassDef):
            fixed |= scope.bound
        if isinstance(node, ast.Call) and not _calls_library(node, scope, has_methods):
            for keyword in (keyword for keyword in node.keywords if id(keyword) not in own):
                fixed |= {keyword.arg} if keyword.arg else parameters
    return fixed


def _calls_library(call: ast.Call, scope: _Scope, has_methods: bool) -> bool:
    if isinstance(call.func, ast.Attribute):
        return not has_methods and call.func.attr != "partial"
    return isinstance(call.func, ast.Name) and scope.owner(call.func.id) is None


def _own_keywords(visits: list[tuple[ast.AST, _Scope]]) -> Iterator[ast.keyword]:
    """The keyword arguments that name a parameter of a function that the code defines."""
    parameters = {
        (id(scope), node.name): {arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)}
        for node, scope in visits
        if isinstance(node, ast.FunctionDef) and not node.decorator_list
    }
    for node, scope in visits:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            names = parameters.get((id(scope.owner(node.func.id)), node.func.id), set())
            yield from (keyword for keyword in node.keywords if keyword.arg in names)


def _span(node: ast.AST) -> tuple[int, int]:
    """Where the search for the name in `node` starts: a line, and a column in bytes."""
    if isinstance(node, ast.ExceptHandler) and node.type:
        return node.type.end_lineno or 1, node.type.end_col_offset or 0
    return getattr(node, "lineno", 1), getattr(node, "col_offset", 0)


def _edit(source: str, edits: list[tuple[ast.AST, str, str]], cut: int) -> tuple[str, str]:
    """`source` after `edits`, in two parts that meet at what was byte `cut`."""
    text = source.encode(errors="replace")
    starts = [0, *(match.end() for match in re.finditer(rb"\r\n|\r|\n", text))]
    places = []
    for node, old, new in edits:
        line, column = _span(node)
        word = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(old.encode()))
        if found := word.search(text, starts[min(line, len(starts)) - 1] + column):
            places.append((*found.span(), new.encode()))
    for start, end, name in sorted(places, reverse=True):
        text = text[:start] + name + text[end:]
        cut += len(name) - (end - start) if start < cut else 0
    return text[:cut].decode(errors="replace"), text[cut:].decode(errors="replace")
