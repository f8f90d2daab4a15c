"""The levels that need no parser: verbatim copies (`function`) and shared words (`ngram`)."""

import keyword
import re
from collections import defaultdict
from collections.abc import Sequence

from cruxtune.decontam.matches import FUNCTION, Copy
from cruxtune.decontam.ngrams import NgramIndex
from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import parse

_WIDEST_MARGIN = 200
_SHORTEST_SCRIPT = 20
"""Characters of an item that has no `def`. Any text may hold a shorter one."""
_HEAD = re.compile(r"def +\w++ *\(\w*+")
_FIRST_DEF = re.compile(r"^[ \t]*(?:async +)?(?=def )", re.MULTILINE)
_NAME = re.compile(r"[^\W\d]\w*")
_VARIABLE = re.compile(r"(?<![\w.'\"])[^\W\d]\w*")
_LINE_BREAK = re.compile(r"\n|\\+[nrt]|</?\w[^<>]*>|&\w+;")
_KNOWN = BUILTINS.union(keyword.kwlist)


class CopyIndex:
    """The text of the benchmark's items."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._ngrams = NgramIndex(codes)
        self._lines: list[list[str]] = []
        self._longest: list[str] = []
        self._by_head: dict[str, dict[str, list[int]]] = defaultdict(dict)
        """The items by how they begin, and then by their longest line."""
        for item, code in enumerate(codes):
            self._lines.append(lines := _own_lines(code))
            self._longest.append(max(lines[1:] or lines, key=len, default=""))
            if lines and (head := _HEAD.match(lines[0])):
                self._by_head[head[0]].setdefault(self._longest[item], []).append(item)
            elif not self._ngrams.sizes[item] and sum(map(len, lines)) >= _SHORTEST_SCRIPT:
                self._by_head[""].setdefault(self._longest[item], []).append(item)

    def find(self, texts: Sequence[str], *, may_define: bool = True) -> list[list[Copy]]:
        """For each text, the words that it shares with items, and its verbatim copies of them.

        A caller that knows the texts to have no `def` can save the search for one.
        """
        shared = self._ngrams.find(texts)
        found = [shared.get(place, []) for place in range(len(texts))]
        for place in range(len(texts)) if may_define or "" in self._by_head else shared:
            found[place] += self._verbatim_copies(texts[place], found[place])
        return found

    def _verbatim_copies(self, text: str, shared: list[Copy]) -> list[Copy]:
        items = {copy[0] for copy in shared}
        for head in self._by_head.keys() & {"", *_HEAD.findall(text)}:
            for line in filter(text.__contains__, self._by_head[head]):
                items.update(self._by_head[head][line])
        spans = ((item, self._verbatim(text, item)) for item in items)
        return [(item, FUNCTION, 1.0, *span) for item, span in spans if span]

    def _verbatim(self, text: str, item: int) -> tuple[int, int] | None:
        """The item's lines in order, with nothing between them but line breaks and margins."""
        lines, longest = self._lines[item], self._longest[item]
        reach = sum(map(len, lines)) + len(lines) * _WIDEST_MARGIN
        at, tried = -1, 0
        while (at := text.find(longest, at + 1)) >= 0:
            start = text.rfind(lines[0], max(tried, at - reach), at + len(lines[0]))
            if start >= 0 and (end := _copy_end(text, start, lines)):
                return start, end
            tried = at + 1
        return None


def _own_lines(code: str) -> list[str]:
    """From the first function to the last, since a copy may lack the imports and the tests."""
    lines = code.replace("\r\n", "\n").split("\n")
    if first := _FIRST_DEF.search(code):
        lines = code[first.end() :].replace("\r\n", "\n").split("\n")
        while not (lines[-1].startswith((" ", "\t", "def ", ")", "]", "}")) and lines[-1].strip()):
            lines.pop()
    return [line.strip() for line in lines if line.strip()]


def _copy_end(text: str, start: int, lines: list[str]) -> int | None:
    margin = set(_NAME.findall(text[max(start - _WIDEST_MARGIN, 0) : start].rpartition("\n")[2]))
    end = start + len(lines[0])
    for line in lines[1:]:
        at = text.find(line, end, end + len(line) + _WIDEST_MARGIN)
        if at < 0:
            return None
        tail, *between = _LINE_BREAK.split(text[end:at])
        if tail.strip(" \t\"'`,;|\\") or not margin.issuperset(_NAME.findall(" ".join(between))):
            return None
        end = at + len(line)
    rest = text[end : end + _WIDEST_MARGIN].partition("\n")[0]
    return None if _goes_on(lines, rest) else end


def _goes_on(lines: list[str], rest: str) -> bool:
    """Whether `rest` is more of the last line's code, which makes it another function."""
    if not rest.partition("#")[0].strip(" \t,;") or not parse(line := lines[-1] + rest):
        return False
    return _KNOWN.union(_NAME.findall(" ".join(lines))).issuperset(_VARIABLE.findall(line))
