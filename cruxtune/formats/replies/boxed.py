"""Read what a reply puts in `\\boxed{}`, and turn its LaTeX back into plain text."""

import re
from typing import NamedTuple

from cruxtune.formats.replies.markers import STRING, Markers

_BOXES = Markers(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(rf"{STRING}|\\.|(?P<brace>[{{}}])")
_FONT = r"\\(?:text(?:tt|bf|it|rm|sf)?|math(?:tt|bf|it|rm|sf)|mbox|operatorname)\{"
_ALL_IN_ONE_FONT = re.compile(rf"{_FONT}(.*)\}}", re.DOTALL)
_IN_A_FONT = re.compile(rf"(?<!\\){_FONT}((?:\\[^a-z]|[^{{}}\\])*+)\}}")
# Python's own escapes, such as \n and \\, stay as they are.
_ESCAPE = re.compile(
    r"\\\\|\\(?P<itself>[{}_%&#$ ])|(?P<space>\\[,;:]|\\q?quad\b)"
    r"|(?P<nothing>\\!|\\displaystyle\b|\\(?:left|right)(?=[][()]|\\[{}]))"
)
_TYPESET_STRING = re.compile(r"``(.*)''|''(.+)''|`(.*)'|\u201c(.*)\u201d|\u2018(.*)\u2019")
_MOST_BOXES = 16


class Box(NamedTuple):
    text: str
    start: int


def last_box(text: str) -> Box | None:
    """The last box that is closed and not empty."""
    for opening in list(_BOXES.find(text))[: -_MOST_BOXES - 1 : -1]:
        end = _closing_brace(text, opening.end())
        if end is not None and (content := _plain(text[opening.end() : end].strip())):
            return Box(content, opening.start())
    return None


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for token in _BRACE.finditer(text, start):
        depth += (token["brace"] == "{") - (token["brace"] == "}")
        if depth == 0:
            return token.start()
    return None


def _plain(latex: str) -> str:
    whole = _ALL_IN_ONE_FONT.fullmatch(latex)
    if whole and _closing_brace(latex, whole.start(1)) == whole.end(1):
        latex = whole[1]
    text = _ESCAPE.sub(_unescaped, _IN_A_FONT.sub(r"\1", latex)).strip()
    string = _TYPESET_STRING.fullmatch(text)
    return f'"{string[string.lastindex or 0]}"' if string else text


def _unescaped(escape: re.Match[str]) -> str:
    return escape["itself"] or (" " if escape["space"] else "" if escape["nothing"] else escape[0])
