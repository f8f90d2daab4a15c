"""Every view of a text that may hold code, however its wrappings are nested."""

import re

from cruxtune.decontam.corpus.escapes import (
    unescaped,
    with_plain_newlines,
    without_colours,
    without_html,
    without_percent_escapes,
    without_typography,
)
from cruxtune.decontam.corpus.margins import diff_sides, without_margins, without_prefixes
from cruxtune.decontam.corpus.view import View

MOST_VIEWS = 100
MOST_CHARACTERS = 2_000_000
"""In the views that are made of one text, beyond twice its length."""

_DECODERS = (unescaped, without_html, without_typography, without_colours, without_percent_escapes)
_ALL = (*_DECODERS, without_margins, without_prefixes, diff_sides)
_ESCAPE_SIGNS = "\\<&%\x1b"
_WORDS = ("def", "print", "return", "lambda")
# One pattern each, since a pattern that starts with a literal is far faster than alternatives.
_CODE = [
    re.compile(pattern).search
    for pattern in (
        r"def[ \t]++\w++ ?\(",
        r"print ?\(",
        r"return(?:(?<=  return)|(?<=[\t\n]return))",
        r"= ?(?:lambda\b|[\[{'\"]|[\w. +*-]{0,40}\w[(\[])",
    )
]


def may_be_code(text: str) -> bool:
    """Whether `text` has a sign of a function, or of a script that gives a result."""
    return any(search(text) for search in _CODE)


def unwrap(text: str) -> tuple[list[View], list[View], bool]:
    """The views that may be code, those that can only be prose, and whether that is all of them.

    The text itself is always among them, since what looks like a wrapping may be part of the code.
    """
    views = [with_plain_newlines(View(text))]
    code: list[View] = []
    prose: list[View] = []
    seen, room = {views[0].text}, 2 * len(text) + MOST_CHARACTERS
    for view in views:
        is_code = may_be_code(view.text)
        (code if is_code else prose).append(view)
        for unwrapper in _ALL if is_code else _DECODERS if _may_hide_code(view.text) else ():
            # An escape may stand for a carriage return, which ends a line for the parser too.
            for inner in map(with_plain_newlines, unwrapper(view)):
                room -= len(inner.text)
                if inner.text in seen or not (may_be_code(inner.text) or unwrapper in _DECODERS):
                    continue
                if room < 0 or len(views) == MOST_VIEWS:
                    waiting = views[len(code) + len(prose) :]
                    return code + waiting, prose, False
                seen.add(inner.text)
                views.append(inner)
    return code, prose, True


def _may_hide_code(text: str) -> bool:
    # A search for one character is many times faster than one for a word.
    has_escapes = not text.isascii() or any(map(text.__contains__, _ESCAPE_SIGNS))
    return has_escapes and any(map(text.__contains__, _WORDS))
