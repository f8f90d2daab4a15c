"""Walk a program's syntax tree once, for the filters and the data card to share."""

import ast
from collections import defaultdict
from functools import cache, cached_property
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

METHODS = frozenset(
    name for kind in (str, list, dict) for name in dir(kind) if not name.startswith("_")
)

CONSTRUCTS: dict[type[ast.AST], str] = {
    ast.If: "if",
    ast.IfExp: "conditional",
    ast.For: "for",
    ast.While: "while",
    ast.Break: "break",
    ast.Continue: "continue",
    ast.Try: "try",
    ast.Subscript: "subscript",
    ast.Slice: "slice",
    ast.ListComp: "comprehension",
    ast.DictComp: "comprehension",
    ast.SetComp: "comprehension",
    ast.GeneratorExp: "comprehension",
    ast.Lambda: "lambda",
    ast.JoinedStr: "f-string",
    ast.Import: "import",
    ast.ImportFrom: "import",
}


class Survey:
    """The nodes of a tree by their type. Several times quicker than `ast.walk`."""

    def __init__(self, tree: ast.AST) -> None:
        self.tree = tree
        self._by_type: defaultdict[type, list[ast.AST]] = defaultdict(list)
        queue = [tree]
        for node in queue:
            kind: type = type(node)
            self._by_type[kind].append(node)
            for name in _child_fields(kind):
                child = getattr(node, name)
                if type(child) is list:
                    queue += child
                elif child is not None:
                    queue.append(child)

    def nodes(self, kind: type[Node]) -> list[Node]:
        return self._by_type.get(kind, [])  # type: ignore[return-value]

    def has(self, *kinds: type[ast.AST]) -> bool:
        return not self._by_type.keys().isdisjoint(kinds)

    @cached_property
    def read_names(self) -> set[str]:
        names = {node.id for node in self.nodes(ast.Name) if type(node.ctx) is not ast.Store}
        updated = (node.target for node in self.nodes(ast.AugAssign))
        return names | {target.id for target in updated if type(target) is ast.Name}

    @cached_property
    def bound_names(self) -> set[str]:
        """Names given a value anywhere, other than by an import."""
        return {
            *(node.id for node in self.nodes(ast.Name) if type(node.ctx) is ast.Store),
            *(node.arg for node in self.nodes(ast.arg)),
            *(node.name for node in self.nodes(ast.FunctionDef)),
            *(node.name for node in self.nodes(ast.ClassDef)),
        }

    @cached_property
    def attributes(self) -> set[str]:
        return {node.attr for node in self.nodes(ast.Attribute)}

    def definition(self, name: str) -> ast.FunctionDef | None:
        """The last top-level function of that name."""
        body = reversed(getattr(self.tree, "body", []))
        return next((n for n in body if type(n) is ast.FunctionDef and n.name == name), None)

    def features(self, function_name: str) -> list[str]:
        """What the data card counts, each as `table:label`."""
        constructs = {CONSTRUCTS[kind] for kind in self._by_type if kind in CONSTRUCTS}
        found = [f"constructs:{name}" for name in sorted(constructs)]
        found += [f"methods:{name}" for name in sorted(self.attributes & METHODS)]
        if definition := self.definition(function_name):
            found.append(f"arguments:{len(parameters(definition))}")
        return found


def parameters(definition: ast.FunctionDef) -> list[str]:
    args = definition.args
    declared = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter.arg for parameter in declared if parameter]


@cache
def _child_fields(kind: type) -> tuple[str, ...]:
    """The fields that may hold nodes. Strings and None get here too, from lists of names."""
    if kind in (ast.Name, ast.Constant):
        return ()
    leaves = ("ctx", "op", "ops", "attr", "arg", "type_comment", "type_ignores", "is_async")
    return tuple(name for name in getattr(kind, "_fields", ()) if name not in leaves)
