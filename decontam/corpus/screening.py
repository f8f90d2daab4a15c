"""Pass over the functions of a source file that cannot be a benchmark item, before parsing them."""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from cruxtune.decontam.corpus.statements import DEF, STRING
from cruxtune.programs.canonical.lowering import BUILTINS

CROWD = 6
"""A text with more functions than this is taken for a source file."""
LONG_MODULE = 100
"""So is a valid module with more lines of code than this, and than twice those of any item."""
MOST_INLINED = 30
"""Lines, in a source file, whose functions would otherwise draw in all the others."""
MOST_RUN = 200
"""Functions and scripts of one row that are run, since each can use up its own time limit."""

_DEEPEST_CALL = 3
"""How many calls away a foreign function still counts. It keeps the work linear."""
_DROPPED = r"""\#.*|raise .*|assert .*|log(?:ger|ging)?\..*|print\(["'].*"""
"""What the canonical form drops."""
# A string counts only if no formatter respells it.
_TERM = re.compile(_DROPPED + r"""|\.([A-Za-z_]\w*+)|'([\w .-]{2,}+)'|"([\w .-]{2,}+)"|""" + STRING)
_IGNORED = re.compile(rf"{_DROPPED}|{STRING}")
_CALL = re.compile(r"(?<![\w.])(\w++)\(")
_WORD = re.compile(r"\w+")
_FUNCTION = re.compile(
    r"\n(?P<indent> *+)(?:async )?(?P<def>def) ++(?P<name>\w*+).*+"
    r"(?:(?:\n(?:#.*+)?)++(?P=indent)[ \t)].*+)*+"
)
CODE_LINE = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


class Items(NamedTuple):
    """What the screen knows of the benchmark's items."""

    vocabulary: Set[str]
    most_lines: int

    @classmethod
    def of(cls, codes: Sequence[str]) -> "Items":
        terms = frozenset[str]().union(*map(vocabulary, codes))
        return cls(terms, max(map(_lines_of_code, codes), default=0))


def vocabulary(source: str) -> set[str]:
    """Its attributes and its strings, neither of which renaming changes."""
    return set(map("".join, _TERM.findall(source))) - {""}


def is_crowded(text: str) -> bool:
    return len(DEF.findall(text)) > CROWD


def is_long(module: str, items: Items) -> bool:
    most = max(LONG_MODULE, 2 * items.most_lines)
    return module.count("\n") >= most and _lines_of_code(module) > most


def _lines_of_code(source: str) -> int:
    return len(CODE_LINE.findall(_IGNORED.sub(" ", source)))


def is_foreign(used: Set[str], known: Set[str]) -> bool:
    """Whether two of the terms are in no item, or one is and there are few others."""
    return len(used - known) >= (2 if len(used) > 2 else 1)


def pruned(text: str, known: Set[str]) -> tuple[str, set[int]]:
    """`text` without its foreign functions but with as many lines, and where their `def`s were."""
    parts: list[str] = []
    done, indent = 0, None
    for each in (foreign := _foreign_functions(text, known)):
        between = text[done : each.start()]
        # One statement stands for a run of them. Unlike `pass`, it can follow a decorator.
        is_next = each["indent"] == indent and not between.strip()
        parts += between, "\n" if is_next else f"\n{each['indent']}class _: pass"
        parts.append("\n" * (each[0].count("\n") - 1))
        done, indent = each.end(), each["indent"]
    return "".join([*parts, text[done:]]), {each.start("def") for each in foreign}


def _foreign_functions(text: str, known: Set[str]) -> list[re.Match[str]]:
    """A call of a foreign function of the file is a foreign term too, since it would be inlined."""
    functions = [each for each in _FUNCTION.finditer(text) if not _ends_in_string(each[0])]
    terms = {each: vocabulary(each[0]) for each in functions}
    kept = {each: _called(each[0]) for each in functions if not is_foreign(terms[each], known)}
    for _ in range(_DEEPEST_CALL):
        gone = {each["name"] for each in functions if not (each in kept or each["indent"])}
        gone -= BUILTINS.union(each["name"] for each in kept)
        kept = {
            each: called
            for each, called in kept.items()
            if not is_foreign(terms[each] | (called & gone), known)
        }
    return [each for each in functions if each not in kept]


def _ends_in_string(function: str) -> bool:
    """A string's lines need not be indented, and then the pattern has stopped short."""
    return bool(function.count('"""') % 2 or function.count("'''") % 2)


def _called(function: str) -> set[str]:
    """The names that it calls, but for those of its first line, which are its own."""
    head, _, body = function.lstrip("\n").partition("\n")
    return set(_CALL.findall(_IGNORED.sub(" ", body))).difference(_WORD.findall(head))
