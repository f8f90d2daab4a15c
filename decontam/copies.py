"""The levels that need no parser: verbatim copies (`function`) and shared words (`ngram`)."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, pairwise

from cruxtune.decontam.matches import FUNCTION, NGRAM
from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import parse

NGRAM_WORDS = 10
"""Texts that share 13 words in a row also share 10, so one length serves both usual rules."""

Copy = tuple[int, int, float, int, int]
"""An item, a level, a score, and the start and end in the text."""

_PIECE = 3
_STRIDE = NGRAM_WORDS - _PIECE + 1
_WIDEST_MARGIN = 200
_SHORTEST_SCRIPT = 20
"""Characters of an item that has no `def`. Any text may hold a shorter one."""
_HEAD = re.compile(r"def +\w++ *\(\w*+")
_FIRST_DEF = re.compile(r"^[ \t]*(?:async +)?(?=def )", re.MULTILINE)
_WORD = re.compile(r"\S+")
_NAME = re.compile(r"[^\W\d]\w*")
_VARIABLE = re.compile(r"(?<![\w.'\"])[^\W\d]\w*")
_LINE_BREAK = re.compile(r"\n|\\+[nrt]|</?\w[^<>]*>|&\w+;")
_KNOWN = BUILTINS.union(keyword.kwlist)


class CopyIndex:
    """The text of the benchmark's items."""

    def __init__(self, codes: Iterable[str]) -> None:
        self._lines: list[list[str]] = []
        self._longest: list[str] = []
        self._by_head: dict[str, list[int]] = defaultdict(list)
        self._grams: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._gram_counts: list[int] = []
        for item, code in enumerate(codes):
            self._lines.append(lines := _own_lines(code))
            self._longest.append(max(lines[1:] or lines, key=len, default=""))
            grams = {gram for gram in _runs(code.split(), NGRAM_WORDS) if _has_letters(gram)}
            self._gram_counts.append(len(grams))
            for gram in grams:
                self._grams[gram].append(item)
            if lines and (head := _HEAD.match(lines[0])):
                self._by_head[head[0]].append(item)
            elif not grams and sum(map(len, lines)) >= _SHORTEST_SCRIPT:
                self._by_head[""].append(item)
        self._pieces = {piece for gram in self._grams for piece in _runs(gram, _PIECE)}

    def find(self, text: str) -> list[Copy]:
        found = list(self._shared_words(text))
        items = {copy[0] for copy in found}
        for head in {"", *_HEAD.findall(text)}:
            items.update(self._by_head.get(head, ()))
        for item in items:
            if self._longest[item] in text and (span := self._verbatim(text, item)):
                found.append((item, FUNCTION, 1.0, *span))
        return found

    def _shared_words(self, text: str) -> Iterator[Copy]:
        if len(words := text.split()) < NGRAM_WORDS:
            return
        # Every n-gram covers one whole piece, so most words are never part of a look-up.
        pieces = zip(*(words[start::_STRIDE] for start in range(_PIECE)), strict=False)
        first: dict[tuple[str, ...], int] = {}
        for stride in compress(count(0, _STRIDE), map(self._pieces.__contains__, pieces)):
            for place in range(max(stride - _STRIDE + 1, 0), stride + 1):
                if (gram := tuple(words[place : place + NGRAM_WORDS])) in self._grams:
                    first.setdefault(gram, place)
        if not first:
            return
        places: dict[int, list[int]] = defaultdict(list)
        for gram, place in first.items():
            for item in self._grams[gram]:
                places[item].append(place)
        starts = [word.start() for word in _WORD.finditer(text)]
        for item, found in places.items():
            start, last = _longest_stretch(found)
            end = starts[last + NGRAM_WORDS - 1] + len(words[last + NGRAM_WORDS - 1])
            yield item, NGRAM, len(found) / self._gram_counts[item], starts[start], end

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


def _runs(words: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def _has_letters(gram: tuple[str, ...]) -> bool:
    """Any text may count from 1 to 10."""
    return _NAME.search("".join(gram)) is not None


def _longest_stretch(places: list[int]) -> tuple[int, int]:
    """The first and last of the most places that are close together."""
    stretches = [[places[0]]]
    for earlier, later in pairwise(places):
        if later - earlier > 5 * NGRAM_WORDS:
            stretches.append([])
        stretches[-1].append(later)
    longest = max(stretches, key=len)
    return longest[0], longest[-1]
