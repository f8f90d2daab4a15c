"""Pass over the functions of a source file that cannot be a benchmark item, before parsing them."""

import re
from collections.abc import Set

from cruxtune.decontam.corpus.statements import DEF, STRING

CROWD = 6
"""A text with more functions than this is taken for a source file."""
LONG_MODULE = 100
"""So is a valid module with more lines than this, not counting blank ones and comments."""
MOST_INLINED = 30
"""Lines, in a source file, whose functions would otherwise draw in all the others."""
MOST_RUN = 200
"""Functions and scripts of one row that are run, since each can use up its own time limit."""
LEFT_OUT = "class _: pass"
"""Unlike `pass`, it can follow a decorator."""

# What the canonical form drops comes first. A string counts only if no formatter respells it.
_TERM = re.compile(
    r"""\#.*|raise .*|assert .*|log(?:ger|ging)?\..*|print\(["'].*"""
    r"""|\.([A-Za-z_]\w*+)|'([\w .-]{2,}+)'|"([\w .-]{2,}+)"|""" + STRING
)
_FUNCTION = re.compile(r"\n( *+)(?:async )?def .*+(?:\n++\1[ \t)].*+)*+")
CODE_LINE = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


def vocabulary(source: str) -> set[str]:
    """Its attributes and its strings, neither of which renaming changes."""
    return set(map("".join, _TERM.findall(source))) - {""}


def is_crowded(text: str) -> bool:
    return len(DEF.findall(text)) > CROWD


def is_long(module: str) -> bool:
    return module.count("\n") >= LONG_MODULE and len(CODE_LINE.findall(module)) > LONG_MODULE


def is_foreign(source: str, known: Set[str]) -> bool:
    """Whether two terms of its vocabulary are in no item, or one is and it has few others."""
    used = vocabulary(source)
    return len(used - known) >= (2 if len(used) > 2 else 1)


def pruned(text: str, known: Set[str]) -> str:
    """`text` with `LEFT_OUT` in place of each foreign function, and as many lines."""

    def replace(function: re.Match[str]) -> str:
        source = function[0]
        if source.count('"""') % 2 or not is_foreign(source, known):
            return source
        return f"\n{function[1]}{LEFT_OUT}" + "\n" * (source.count("\n") - 1)

    return _FUNCTION.sub(replace, text)
