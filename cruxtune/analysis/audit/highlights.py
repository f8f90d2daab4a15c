"""Mark what two pieces of code have in common, token by token."""

import builtins
import keyword
import re
from difflib import SequenceMatcher

from cruxtune.analysis.page.parts import Mark

_TOKEN = re.compile(
    r"""\\[nt]|\#[^\n]*|(?P<token>\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*'|\.?\w+|\S)""",
    re.DOTALL,
)
"""Comments are passed over, and so are the escaped newlines of code inside JSON."""
_RESERVED = frozenset({*keyword.kwlist, *vars(builtins)})
_MOST_TOKENS = 600
"""Matching can take the cube of their number."""
_SHORTEST_RUN = 5


def shared_marks(ours: str, theirs: str) -> tuple[list[Mark], list[Mark]]:
    """For each text, the runs of tokens that the other has too, perhaps under other names."""
    a, b = _tokens(ours), _tokens(theirs)
    matcher = SequenceMatcher(None, list(map(_shape, a)), list(map(_shape, b)), autojunk=False)
    marks: tuple[list[Mark], list[Mark]] = [], []
    for first, second, size in matcher.get_matching_blocks():
        if size < min(_SHORTEST_RUN, len(b)):
            continue
        pairs = zip(a[first : first + size], b[second : second + size], strict=True)
        for place, pair in enumerate(pairs):
            kind = "same" if _spelling(pair[0]) == _spelling(pair[1]) else "renamed"
            for side, token in zip(marks, pair, strict=True):
                start = token.start()
                gap = token.string[side[-1].end : start] if place else "\n"
                if not gap.strip(" ") and side[-1].kind == kind:
                    start = side.pop().start
                side.append(Mark(start, token.end(), kind))
    return marks


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if token["token"]][:_MOST_TOKENS]


def _shape(token: re.Match[str]) -> str:
    is_variable = token[0].isidentifier() and token[0] not in _RESERVED
    return "name" if is_variable else _spelling(token)


def _spelling(token: re.Match[str]) -> str:
    return " ".join(token[0].replace('"', "'").split())
