"""The functions, methods and scripts of a text that has no wrapping left."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cruxtune.decontam.corpus.scripts import is_main_guard, readings
from cruxtune.decontam.corpus.statements import DEF, Block, block_at, find_blocks, whole_block
from cruxtune.programs.canonical.form import Function, as_function

Kind = Literal["function", "method", "script"]

_MOST_METHODS = 8
"""Of a class whose methods are inlined into each other."""
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_BODIES = ("body", "orelse", "handlers", "finalbody")
_NOT_CODE = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


class Unit(NamedTuple):
    """What is compared with a benchmark function."""

    start: int
    end: int
    kind: Kind
    """A function within another is a `method` too."""
    readings: list[Function]
    nodes: list[ast.stmt]


@dataclass
class Code:
    units: list[Unit] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    broken: list[Block] = field(default_factory=list)
    """Functions with a syntax error."""

    @property
    def statements(self) -> list[ast.stmt]:
        return [node for block in self.blocks for node in block.statements]


def find_code(text: str) -> Code:
    code = Code()
    whole = whole_block(text)
    for block in [whole] if whole else find_blocks(text):
        _add(code, block)
    # What is left of the `def`s is inside strings.
    taken = {unit.start for unit in code.units} | {block.start for block in code.broken}
    for match in DEF.finditer(text):
        if not {match.start(), text.rfind("\n", 0, match.start()) + 1} & taken:
            known = len(code.units)
            _add(code, block_at(text, match.start()), is_quoted=True)
            taken.update(unit.start for unit in code.units[known:])
    code.units += _scripts(text, code)
    return code


def _add(code: Code, block: Block, *, is_quoted: bool = False) -> None:
    if block.statements:
        code.blocks.append(block)
        code.units += _functions(block, block.statements, "function")
    if not (block.intact or is_quoted) and DEF.search(block.source):
        code.broken.append(block)


def _functions(
    block: Block, nodes: list[ast.stmt], kind: Kind, *, in_class: bool = False
) -> Iterator[Unit]:
    methods = [n for n in nodes if isinstance(n, ast.FunctionDef)] if in_class else []
    for node in nodes:
        if function := as_function(node):
            if len(methods) <= _MOST_METHODS:
                function = function._replace(methods=methods)
            yield Unit(*block.span(node), kind, [function], [node])
        if hasattr(node, "body"):
            inner: Kind = "method" if isinstance(node, _DEFINITIONS) else kind
            body = [each for name in _BODIES for each in getattr(node, name, ())]
            yield from _functions(block, body, inner, in_class=isinstance(node, ast.ClassDef))


def _scripts(text: str, code: Code) -> Iterator[Unit]:
    """Each run of statements that no prose interrupts, and the body of each `main`."""
    runs: list[list[tuple[Block, ast.stmt]]] = [[]]
    last = 0
    for block in code.blocks:
        if block.start < last or _NOT_CODE.search(text, last, block.start):
            runs.append([])
        last = block.end
        for node in block.statements:
            if is_main_guard(node) and isinstance(node, ast.If):
                runs[-1] += [(block, inner) for inner in node.body]
            elif isinstance(node, ast.FunctionDef) and not node.args.args:
                runs.insert(-1, [(block, inner) for inner in node.body])
            else:
                runs[-1].append((block, node))
    statements = code.statements
    functions = {each.name for unit in code.units for each in unit.readings}
    modules = (alias for n in statements if isinstance(n, _IMPORTS) for alias in n.names)
    defined = frozenset(functions).union(a.asname or a.name.partition(".")[0] for a in modules)
    for run in runs:
        run = [pair for pair in run if _acts(pair[1])]
        nodes = [node for _, node in run]
        if nodes and not _only_calls(nodes, functions) and (found := [*readings(nodes, defined)]):
            (first, start), (final, end) = run[0], run[-1]
            yield Unit(first.span(start)[0], final.span(end)[1], "script", found, nodes)


def _acts(node: ast.stmt) -> bool:
    is_note = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (is_note or isinstance(node, (*_DEFINITIONS, *_IMPORTS)))


def _only_calls(nodes: list[ast.stmt], functions: set[str]) -> bool:
    """Whether the statements only try out a function, which is compared by itself."""
    if not functions or any(hasattr(node, "body") for node in nodes):
        return False
    names = (part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))
    return not functions.isdisjoint(names)
