"""Pass over the functions of a source file that cannot be a benchmark item, before parsing them."""

import keyword
import re
from collections.abc import Iterable, Set

from cruxtune.decontam.corpus.statements import DEF, STRING
from cruxtune.programs.canonical.lowering import BUILTINS

CROWD = 6
"""A text with more functions than this is taken for a source file."""
LONG_MODULE = 100
"""So is a valid module with more lines than this, not counting blank ones and comments."""
MOST_INLINED = 30
"""Lines, in a source file, whose functions would otherwise draw in all the others."""
MOST_RUN = 200
"""Functions and scripts of one row that are run, since each can use up its own time limit."""

_DEEPEST_CALL = 3
_KNOWN = BUILTINS.union(keyword.kwlist)
_DROPPED = r"""\#.*|raise .*|assert .*|log(?:ger|ging)?\..*|print\(["'].*"""
"""What the canonical form drops."""
# A string counts only if no formatter respells it.
_TERM = re.compile(_DROPPED + r"""|\.([A-Za-z_]\w*+)|'([\w .-]{2,}+)'|"([\w .-]{2,}+)"|""" + STRING)
_IGNORED = re.compile(rf"{_DROPPED}|\.\w++|{STRING}")
_NAME = re.compile(r"((?<=def )\w++|\w++(?!\())|(\w++)")
_FUNCTION = re.compile(
    r"\n(?P<indent> *+)(?:async )?(?P<def>def) ++(?P<name>\w*+).*+"
    r"(?:(?:\n(?:#.*+)?)++(?P=indent)[ \t)].*+)*+"
)
CODE_LINE = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


def vocabulary(source: str) -> set[str]:
    """Its attributes and its strings, neither of which renaming changes."""
    return set(map("".join, _TERM.findall(source))) - {""}


def is_crowded(text: str) -> bool:
    return len(DEF.findall(text)) > CROWD


def is_long(module: str) -> bool:
    return module.count("\n") >= LONG_MODULE and len(CODE_LINE.findall(module)) > LONG_MODULE


def benchmark_vocabulary(codes: Iterable[str]) -> set[str]:
    """The items' vocabulary, and the names that they call."""
    return {term for code in codes for term in vocabulary(code) | _names(code)[0]}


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
    """The name of a function that is called is a term too, unless it is kept and so inlined."""
    functions = [each for each in _FUNCTION.finditer(text) if not each[0].count('"""') % 2]
    terms = {each: vocabulary(each[0]) for each in functions}
    kept = {each: _outside_calls(each[0]) for each in terms if not is_foreign(terms[each], known)}
    for _ in range(_DEEPEST_CALL):
        helpers = {each["name"] for each in kept}
        kept = {
            each: called
            for each, called in kept.items()
            if not is_foreign(terms[each] | (called - helpers), known)
        }
    return [each for each in functions if each not in kept]


def _outside_calls(function: str) -> set[str]:
    """The names that it calls, and that are neither built in nor its own."""
    called, others = _names(function)
    return called - others - _KNOWN


def _names(source: str) -> tuple[set[str], set[str]]:
    """Those that it calls, and those that it defines or mentions otherwise."""
    found = _NAME.findall(_IGNORED.sub(" ", source))
    return {called for _, called in found}, {other for other, _ in found}
