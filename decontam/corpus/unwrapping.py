"""Every view of a text that may hold code, however its wrappings are nested."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cruxtune.decontam.corpus.escapes import (
    unescaped,
    with_plain_newlines,
    without_colours,
    without_html,
    without_percent_escapes,
    without_typography,
)
from cruxtune.decontam.corpus.margins import diff_sides, without_margins, without_prefixes
from cruxtune.decontam.corpus.screening import is_crowded
from cruxtune.decontam.corpus.statements import STRING
from cruxtune.decontam.corpus.view import View

MOST_VIEWS = 100
MOST_CHARACTERS = 2_000_000
"""In the views that are made of one text, beyond twice its length."""

_Unwrapper = Callable[[View], Iterator[View]]

_DECODERS = (unescaped, without_html, without_typography, without_colours, without_percent_escapes)
_ALL = (*_DECODERS, without_margins, without_prefixes, diff_sides)
_WITHIN_QUOTES = (without_html, diff_sides)
"""These keep a text whole. So does typography, but it changes which quotes enclose a string."""
_QUOTED = re.compile(rf"\#(?<!\S\#).*+(?:\n[ \t]*+\#.*+)*+|{STRING}")
# One pattern each, since a pattern that starts with a literal is far faster than alternatives.
_DEF = re.compile(r"f(?<=def)[ \t]++\w++ *+\(").search
_PRINT = re.compile(r"\((?:(?<=print\()|(?<=print \())").search
_RETURN = re.compile(r"return(?:(?<=  return)|(?<=[\t\n]return))").search
_ASSIGNMENT = re.compile(r"= ?(?:lambda\b|[\[{'\"]|[\w. +*-]{0,40}\w[(\[])").search
_KEYWORDS = [
    # Not as part of a word, nor as a word within a sentence.
    re.compile(pattern).search
    for pattern in (
        "def(?![a-z])", "print(?! ?[a-z])", "return(?<![a-z,.] return)(?![a-z])", "lambda"
    )
]  # fmt: skip


class Unwrapped(NamedTuple):
    code: list[View]
    """The views to parse."""
    others: list[View]
    complete: bool
    """Whether these are all its views."""


def may_be_code(text: str) -> bool:
    """Whether `text` has a sign of a function, or of a script that gives a result."""
    return _defines_or_prints(text) or bool(("=" in text and _ASSIGNMENT(text)) or _RETURN(text))


def is_prose(text: str) -> bool:
    """Whether `text` has no sign of code, and nothing that could hide one."""
    return not (may_be_code(text) or _may_hide_code(text) or "\r" in text)


def unwrap(text: str) -> Unwrapped:
    """The text is always among its views, since what looks like a wrapping may be part of code."""
    views = [with_plain_newlines(View(text))]
    code: list[View] = []
    others: list[View] = []
    seen, room = {views[0].text}, 2 * len(text) + MOST_CHARACTERS
    for done, view in enumerate(views, start=1):
        is_code = may_be_code(view.text)
        (code if is_code else others).append(view)
        for unwrapper in _ALL if is_code else _DECODERS if _may_hide_code(view.text) else ():
            found = list(unwrapper(view))
            if found and (quoted := _within_quotes(view, unwrapper)):
                others += found  # A verbatim copy may still reach across the quotes.
                found = list(unwrapper(quoted))
            # An escape may stand for a carriage return, which ends a line for the parser too.
            for inner in map(with_plain_newlines, found):
                room -= len(inner.text)
                if inner.text in seen or not (unwrapper in _DECODERS or may_be_code(inner.text)):
                    continue
                if room < 0 or len(views) == MOST_VIEWS:
                    return Unwrapped(code + views[done:], others, complete=False)
                seen.add(inner.text)
                views.append(inner)
    if len(code) > 1 and is_crowded(text):
        # As in the source file itself, statements count only if they print.
        others += (view for view in code if not _defines_or_prints(view.text))
        code = [view for view in code if _defines_or_prints(view.text)]
    return Unwrapped(code, others, complete=True)


def _within_quotes(view: View, unwrapper: _Unwrapper) -> View | None:
    """The strings and comments of a source file that have a wrapping, if nothing else has it.

    Only they need be parsed again.
    """
    if unwrapper not in _WITHIN_QUOTES or not is_crowded(view.text):
        return None
    if any(unwrapper(View(_QUOTED.sub("''", view.text)))):
        return None
    wrapped = (each for each in _QUOTED.finditer(view.text) if any(unwrapper(View(each[0]))))
    return view.made_of((each.start(), f"{each[0]}\n") for each in wrapped)


def _defines_or_prints(text: str) -> bool:
    return "(" in text and bool(_DEF(text) or _PRINT(text))


def _may_hide_code(text: str) -> bool:
    # A search for one character is many times faster than one for a word.
    has_escapes = "\\" in text or "<" in text or "&" in text or "%" in text or "\x1b" in text
    return (has_escapes or not text.isascii()) and any(search(text) for search in _KEYWORDS)
