"""Find the Python statements in a text that also holds other things."""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, count
from operator import add
from typing import NamedTuple

from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import try_parse

DEF = re.compile(r"def(?<![^\W\d]def)[ \t]++\w++ ?\(")

_REPAIRS = 8
_CUTS = 6
_LONGEST_STATEMENT = 400
"""Lines that brackets may join, so that one left open does not swallow the text."""

_START = re.compile(
    r"""\n[ \t]*+(?=
        (?:async\ +)?def\ | try: | return\b
      | (?:class|for|while|if|with|import|from|del|assert|raise|global)[ (]
      | [A-Za-z_][\w.]*+ [(\[]                                  # a call or an item
      | [A-Za-z_][\w.]*+ (?:,\ ?\*?\w++)*+ (?::\ ?[\w\[\], ]++)? \ *+[-+*/%|&^<>]{0,2}=(?!=)
      | [(*]\w++,                                               # unpacking
      | ['"].{0,20}['"]\.\w+\( | [\[({].{0,200}\ for\  | [a-z_]\w*+$  # a value at a prompt
    )""",
    re.MULTILINE | re.VERBOSE,
)
STRING = (
    r'''"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""|\'\'\'(?:[^'\\]++|\\[\s\S]|'(?!''))*+\'\'\''''
    r"""|"(?:[^"\\\n]++|\\[\s\S])*+"|'(?:[^'\\\n]++|\\[\s\S])*+'"""
)
_STRUCTURE = re.compile(rf"\#[^\n]*+|{STRING}|\\\n|\n[ \t]*```|[\n()\[\]{{}}]")
_TOKEN = re.compile(rf"{STRING}|\w++|\S")
_NEXT_LINE = re.compile(r"(?:[ \t]*+(?:#[^\n]*+)?\n)*+([ \t]*+)(?=[^\s#])")
_INDENTED = re.compile(r"def .*+(?:(?:\n(?:#.*+)?)++[ \t].*+)++")
_INDENT = re.compile(r"[ \t]*")
_CLAUSE = re.compile(r"(?:else|finally) ?:|(?:elif|except)\b")
_OPENS_BLOCK = re.compile(r":[ \t]*+(?:#[^\n]*+)?$")
_MORE_CODE = re.compile(r"\breturn [^ ]*+$|\breturn \w+[.(\[]")
_PARAGRAPH = re.compile(r".*+(?:\n(?!```).++){0,40}+")
_KNOWN = BUILTINS.union(keyword.kwlist)

_parse = lru_cache(maxsize=64)(try_parse)
"""The views of a text have many statements in common."""


class Block(NamedTuple):
    """Statements that stand together in the text."""

    start: int
    end: int
    source: str
    statements: list[ast.stmt]
    """None at all if the source is beyond repair."""
    line_ends: list[int]
    """Where each line of the source ends in the text."""
    intact: bool = True
    """Whether it parses with all its lines."""

    def span(self, node: ast.stmt) -> tuple[int, int]:
        start = self.line_ends[node.lineno - 2] + 1 if node.lineno > 1 else self.start
        return start, self.line_ends[min(node.end_lineno or 0, len(self.line_ends)) - 1]


def whole_block(text: str, source: str) -> Block | None:
    """All of `text`, if `source` parses, which stands for it line by line."""
    tree = None if "\n```" in source else try_parse(source)
    if not isinstance(tree, ast.Module):
        return None
    return Block(0, len(text), source, tree.body, _line_ends(text, 0))


def find_blocks(text: str) -> Iterator[Block]:
    """A block for each statement that starts a line, and for each function wherever it starts."""
    starts = {match.end() - 1 for match in _START.finditer(f"\n{text}")}
    position = 0
    for start in sorted(starts.union(match.start() for match in DEF.finditer(text))):
        if start >= position:
            yield (block := block_at(text, start))
            position = block.end if block.statements else start


def block_at(text: str, start: int) -> Block:
    """The statement at `start`, without what follows it and without lines that do not parse."""
    line_start = text.rfind("\n", 0, start) + 1
    if line_start == start and (block := _plain_function(text, start)):
        return block
    indent = _indent(text, line_start)
    end = _statement_end(text, start, len(indent), starts_line=line_start + len(indent) == start)
    written = text[start:end].split("\n")
    starts = accumulate((len(line) + 1 for line in written), initial=start)
    # Under a line of prose, the body may be indented no more than that line.
    depth = len(indent) if line_start + len(indent) == start else 0
    lines = [line.removeprefix(indent[:depth]) for line in written]
    offsets = [at + len(a) - len(b) for at, a, b in zip(starts, written, lines, strict=False)]
    tree, intact = _repaired(lines)
    if tree is None:
        if len(written) == 1 and (paragraph := _PARAGRAPH.match(text, start)):
            end = paragraph.end()  # The body may have lost its indentation.
        return Block(start, end, text[start:end], [], [], intact=False)
    ends = [offset + len(line) for offset, line in zip(offsets, lines, strict=False)]
    last = max((node.end_lineno or 1 for node in tree.body), default=1)
    return Block(start, ends[last - 1], "\n".join(lines[:last]), tree.body, ends, intact)


def function_span(text: str, name: str, start: int, end: int) -> tuple[int, int]:
    """Where a stretch of `text` defines `name`. All of it, unless one plain `def` does."""
    heads = re.compile(rf"^([ \t]*+)def {re.escape(name)}\(", re.MULTILINE)
    match list(heads.finditer(text, start, end)):
        case [head]:
            return head.end(1), _statement_end(text, head.end(1), len(head[1]), starts_line=True)
    return start, end


def _plain_function(text: str, start: int) -> Block | None:
    """Most functions are simply their indented lines, and need no repair."""
    if (lines := _INDENTED.match(text, start)) and isinstance(tree := _parse(lines[0]), ast.Module):
        source = "\n".join(lines[0].split("\n")[: tree.body[-1].end_lineno])
        return Block(start, start + len(source), source, tree.body, _line_ends(source, start))
    return None


def _line_ends(text: str, start: int) -> list[int]:
    lengths = accumulate(map(len, text.split("\n")))
    return list(map(add, lengths, count(start)))


def _indent(text: str, line_start: int) -> str:
    return match[0] if (match := _INDENT.match(text, line_start)) else ""


def _statement_end(text: str, start: int, indent: int, *, starts_line: bool) -> int:
    """The end of the logical line at `start`, or of the clauses that it opens."""
    end, body = _line_end(text, start), None
    opens = bool(_OPENS_BLOCK.search(text, start, end))
    while following := _NEXT_LINE.match(text, min(end + 1, len(text))):
        depth = len(following[1])
        if body is None and opens and depth > (indent if starts_line else 0):
            body = depth
        is_clause = depth == indent and _CLAUSE.match(text, following.end())
        if not (is_clause or (body and depth >= body)):
            break
        end = _line_end(text, following.end())
        if is_clause:
            body, opens = None, True
    return end


def _line_end(text: str, start: int) -> int:
    """The end of the logical line, or of the physical one if a bracket is never closed."""
    depth = lines = 0
    for match in _STRUCTURE.finditer(text, start):
        mark = text[match.start()]
        if mark == "\n":
            if depth <= 0:
                return match.start()
            lines += 1
            if lines > _LONGEST_STATEMENT or len(match[0]) > 1:
                break
        else:
            depth += (mark in "([{") - (mark in ")]}")
    if depth <= 0 or (end := text.find("\n", start)) < 0:
        return len(text)
    return end


def _repaired(lines: list[str]) -> tuple[ast.Module | None, bool]:
    """Edit `lines` until they parse. Returns the tree, and whether only prose was cut off."""
    intact = True
    result = _parse("\n".join(lines))
    for repair in range(_REPAIRS + 1):
        if not isinstance(result, int):
            break
        number = min(result, len(lines))
        line = lines[number - 1]
        for cut in _cuts(line, "\n".join(lines[: number - 1])):
            lines[number - 1] = line[:cut]
            result = _parse("\n".join(lines))
            if not isinstance(result, int) or result > number:
                intact &= (
                    number == len(lines) and line[cut] != "(" and not _MORE_CODE.search(line, cut)
                )
                break
        else:
            if number == 1:
                return None, False
            # After many faults, what is left is likelier prose than code.
            stop = len(lines) if repair == _REPAIRS else number
            lines[number - 1 : stop] = [""] * (stop - number + 1)
            result, intact = _parse("\n".join(lines)), False
    return (result, intact) if isinstance(result, ast.Module) and result.body else (None, False)


def _cuts(line: str, before: str) -> list[int]:
    """Where the code may end on a line that goes on in prose, latest first."""
    names = _KNOWN.union(re.findall(r"\w+", before))
    cuts: list[int] = []
    depth = 0
    for match in _TOKEN.finditer(line):
        token, at = match[0], match.start()
        if not depth and len(cuts) > 1 and _is_prose(token, line, at, names):
            break
        if not cuts or depth or "=" in line[at:][: len(token) + 2] or "lambda" in line[:at]:
            names |= {token}
        depth += (token in "([{") - (token in ")]}")
        if depth < 0 or token in "`?$":
            break
        if not depth and token != ",":
            cuts.append(match.end())
    return [cut for cut in cuts if cut < len(line.rstrip())][: -_CUTS - 1 : -1]


def _is_prose(token: str, line: str, at: int, names: frozenset[str]) -> bool:
    after = line[at + len(token) : at + len(token) + 1]
    if token == ".":
        return not after.isidentifier()
    if token == "(":
        word = re.match(r"\((\w+)", line[at:])
        return line[at - 1] == " " and bool(word and word[1].isalpha() and word[1] not in names)
    is_new = token.isidentifier() and token not in names
    return is_new and line[at - 1] != "." and after not in ("(", ".")
