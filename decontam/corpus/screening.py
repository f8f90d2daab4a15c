"""Pass over the functions of a source file that cannot be a benchmark item, before parsing them."""

import re
from collections.abc import Iterable, Set

from cruxtune.decontam.corpus.statements import DEF

CROWD = 6
"""A text with more functions than this is taken for a source file."""
LEFT_OUT = "class _: pass"
"""Unlike `pass`, it can follow a decorator."""

_ATTRIBUTE = re.compile(r"\.([A-Za-z_]\w*+)")
_IDLE = re.compile(r'"""(?s:.*?)"""|#.*|raise .*|assert .*|print\(.*|log(?:ger|ging)?\..*')
_FUNCTION = re.compile(r"\n( *+)(?:async )?def .*+(?:\n++\1[ \t)].*+)*+")


def attributes_in(codes: Iterable[str]) -> set[str]:
    return {name for code in codes for name in _ATTRIBUTE.findall(code)}


def is_crowded(text: str) -> bool:
    return len(DEF.findall(text)) > CROWD


def is_foreign(source: str, attributes: Set[str]) -> bool:
    """Whether it uses two attributes that no item has, or one and little else.

    Renaming changes no attribute. What the canonical form drops, such as logging, does not count.
    """
    used = attributes_in([_IDLE.sub("", source)])
    return len(used - attributes) >= (2 if len(used) > 2 else 1)


def pruned(text: str, attributes: Set[str]) -> str:
    """`text` with `LEFT_OUT` in place of each foreign function, and as many lines."""

    def replace(function: re.Match[str]) -> str:
        source = function[0]
        if source.count('"""') % 2 or not is_foreign(source, attributes):
            return source
        return f"\n{function[1]}{LEFT_OUT}" + "\n" * (source.count("\n") - 1)

    return _FUNCTION.sub(replace, text)
