"""The functions, methods and scripts of a text that has no wrapping left."""

import ast
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cruxtune.decontam.corpus.screening import (
    CODE_LINE,
    Items,
    is_crowded,
    is_foreign,
    is_long,
    pruned,
    vocabulary,
)
from cruxtune.decontam.corpus.scripts import is_argument, is_main_guard, readings
from cruxtune.decontam.corpus.statements import DEF, Block, block_at, find_blocks, whole_block
from cruxtune.programs.canonical.form import Function, as_function, bound_names

Kind = Literal["function", "method", "script"]

_MOST_METHODS = 8
"""Of a class whose methods are inlined into each other."""
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NAMING = (*_DEFINITIONS, ast.Import, ast.ImportFrom)
_BODIES = ("body", "orelse", "handlers", "finalbody")
_NAME = re.compile(r"\w+")
_PRINT = re.compile(r"print\(|stdout")


class Unit(NamedTuple):
    """What is compared with a benchmark function."""

    start: int
    end: int
    kind: Kind
    """A function within another is a `method` too."""
    readings: list[Function]


@dataclass
class Code:
    units: list[Unit] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    broken: list[Block] = field(default_factory=list)
    """Functions with a syntax error."""
    is_source_file: bool = False

    @property
    def statements(self) -> list[ast.stmt]:
        return [node for block in self.blocks for node in block.statements]


def find_code(text: str, items: Items | None = None) -> Code:
    """Given the benchmark's `items`, what is foreign to them is left out of a source file."""
    crowded = is_crowded(text)
    source, left_out = pruned(text, items.vocabulary) if crowded and items else (text, set())
    whole = whole_block(text, source) or (whole_block(text, text) if left_out else None)
    code = Code(is_source_file=crowded or bool(whole and items and is_long(text, items)))
    known = items.vocabulary if items and code.is_source_file else None
    for block in [whole] if whole else find_blocks(text):
        _add(code, block)
    # What is left of the `def`s is inside strings, or inside a function that was left out.
    taken = left_out | {unit.start for unit in code.units} | {each.start for each in code.broken}
    for match in DEF.finditer(text):
        if (at := match.start()) not in taken and text.rfind("\n", 0, at) + 1 not in taken:
            found = len(code.units)
            _add(code, block_at(text, at), is_quoted=True)
            taken.update(unit.start for unit in code.units[found:])

    def is_wanted(start: int, end: int) -> bool:
        return known is None or not is_foreign(vocabulary(text[start:end]), known)

    scripts = _scripts(text, code, is_wanted, is_module=bool(whole and known))
    code.units = [unit for unit in code.units if is_wanted(*unit[:2])] + [*scripts]
    return code


def _add(code: Code, block: Block, *, is_quoted: bool = False) -> None:
    if block.statements:
        code.blocks.append(block)
        # Walking a tree is slow, and most blocks have no `def` but the one that they begin with.
        may_nest = "def" in block.source[1:] or "lambda" in block.source
        code.units += _functions(block, block.statements, "function", descend=may_nest)
    if not (block.intact or is_quoted) and DEF.search(block.source):
        code.broken.append(block)


def _functions(
    block: Block, nodes: list[ast.stmt], kind: Kind, *, in_class: bool = False, descend: bool = True
) -> Iterator[Unit]:
    methods = [n for n in nodes if isinstance(n, ast.FunctionDef)] if in_class else []
    for node in nodes:
        if function := as_function(node):
            if 0 < len(methods) <= _MOST_METHODS:
                function = function._replace(methods=methods)
            yield Unit(*block.span(node), kind, [function])
        if descend and hasattr(node, "body"):
            inner: Kind = "method" if isinstance(node, _DEFINITIONS) else kind
            body = [each for name in _BODIES for each in getattr(node, name, ())]
            yield from _functions(block, body, inner, in_class=isinstance(node, ast.ClassDef))


def programs(text: str) -> Iterator[tuple[int, int, str]]:
    """Each listing that has a function or a script, after what it uses of the other listings."""
    code = find_code(text)
    starts = sorted(unit.start for unit in code.units)
    defining = {name: block for block in code.blocks for name in _defined(block.statements)}
    for listing in _listings(text, code.blocks):
        start, end = listing[0].start, listing[-1].end
        if bisect_left(starts, start) == bisect_left(starts, end):
            continue
        blocks, known = list(listing), {n for block in listing for n in _defined(block.statements)}
        for block in blocks:
            for name in sorted(set(_NAME.findall(block.source)).intersection(defining) - known):
                known.add(name)
                blocks += [defining[name]] if defining[name] not in blocks else []
        needed = sorted(blocks[len(listing) :], key=lambda block: block.start)
        yield start, end, "\n".join(block.source for block in needed + listing)


def _listings(text: str, blocks: list[Block]) -> list[list[Block]]:
    """The runs of blocks that no prose interrupts."""
    listings: list[list[Block]] = []
    last = len(text) + 1
    for block in blocks:
        if block.start < last or CODE_LINE.search(text, last, block.start):
            listings.append([])
        listings[-1].append(block)
        last = block.end
    return listings


def _defined(statements: list[ast.stmt]) -> list[str]:
    """The functions, classes and modules that the statements name."""
    return [n for node in statements if isinstance(node, _NAMING) for n in bound_names(node)]


def _scripts(
    text: str, code: Code, is_wanted: Callable[[int, int], bool], *, is_module: bool
) -> Iterator[Unit]:
    """The statements of each listing, and the body of each function such as `main()`.

    Those of a large module only set it up, unless they print.
    """
    functions = {each.name for unit in code.units for each in unit.readings}
    defined = frozenset(_defined(code.statements))
    for listing in _listings(text, code.blocks):
        runs: list[list[tuple[Block, ast.stmt]]] = [[]]
        for block in listing:
            for node in block.statements:
                if isinstance(node, ast.FunctionDef) and not node.args.args:
                    runs.append([(block, inner) for inner in node.body if _acts(inner)])
                top = node.body if isinstance(node, ast.If) and is_main_guard(node) else [node]
                runs[0] += [(block, inner) for inner in top if _acts(inner)]
        for run in filter(None, runs):
            nodes = [node for _, node in run]
            # The functions between the statements are not part of the script, nor is its input.
            spans = [block.span(node) for block, node in run]
            if is_module and not any(_PRINT.search(text, *at) for at in spans):
                continue
            steps = (at for at, node in zip(spans, nodes, strict=True) if not is_argument(node))
            if not all(is_wanted(*at) for at in steps) or _only_calls(nodes, functions):
                continue
            if found := list(readings(nodes, defined)):
                yield Unit(spans[0][0], spans[-1][1], "script", found)


def _acts(node: ast.stmt) -> bool:
    is_note = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (is_note or isinstance(node, _NAMING))


def _only_calls(nodes: list[ast.stmt], functions: set[str]) -> bool:
    """Whether the statements only try out a function, which is compared by itself."""
    if not functions or any(hasattr(node, "body") for node in nodes):
        return False
    names = (part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))
    return not functions.isdisjoint(names)
