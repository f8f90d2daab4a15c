"""What rewrites share: a draft to change, fresh names, and replacing nodes by a rule."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)

_WORDS = ("acc", "buffer", "cursor", "entry", "flag", "held", "mark", "part", "spare", "work")
_LEFT_ALONE = (ast.JoinedStr, ast.pattern, ast.ClassDef, ast.arguments)


@dataclass(frozen=True)
class Draft:
    """A sample as trees, which a rewrite changes in place."""

    module: ast.Module
    function: ast.FunctionDef
    call: ast.Call
    rng: Random
    taken: set[str]

    def fresh(self) -> str:
        word = self.rng.choice(_WORDS)
        name = next(name for n in count(1) if (name := f"{word}_{n}") not in self.taken)
        self.taken.add(name)
        return name

    def replace(self, kind: type[_Node], rule: Callable[[_Node], Any]) -> None:
        """Put what `rule` makes of each `kind` of node in its place, inner ones first.

        `rule` returns a node, a list of statements, or None to leave the node as it is.
        """

        class Replacer(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                if isinstance(node, _LEFT_ALONE):
                    return node
                self.generic_visit(node)
                return (rule(node) if isinstance(node, kind) else None) or node

        Replacer().generic_visit(self.function)

    def contains(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(n, kinds) for s in self.function.body for n in ast.walk(s))

    @property
    def parameters(self) -> list[str]:
        return [argument.arg for argument in self.function.args.args]


def statements(template: str, **parts: ast.AST | list[ast.stmt] | str) -> list[ast.stmt]:
    """Parse `template` with each `{name}` filled in. A block may stand on a line of its own."""
    lines = []
    for line in template.split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        filled = line.strip().format_map({name: _text(part) for name, part in parts.items()})
        lines += [indent + each for each in filled.split("\n")]
    return ast.parse("\n".join(lines)).body


def expression(template: str, **parts: ast.AST | str) -> ast.expr:
    return ast.parse(template.format_map({k: _text(v) for k, v in parts.items()}), mode="eval").body


def _text(part: ast.AST | list[ast.stmt] | str) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, list):
        # After `pass`, a leading string is not printed as a docstring over several lines.
        block = ast.unparse(ast.fix_missing_locations(ast.Module([ast.Pass(), *part], [])))
        return block.partition("\n")[2]
    return f"({ast.unparse(part)})"
