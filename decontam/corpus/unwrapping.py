"""Every view of a text that may hold code, however its wrappings are nested."""

import re
from itertools import filterfalse
from typing import NamedTuple

from cruxtune.decontam.corpus.escapes import (
    unescaped,
    with_plain_newlines,
    with_words_apart,
    without_colours,
    without_html,
    without_percent_escapes,
    without_typography,
)
from cruxtune.decontam.corpus.margins import diff_sides, without_margins, without_prefixes
from cruxtune.decontam.corpus.quotes import wrapped_quotes
from cruxtune.decontam.corpus.screening import is_crowded
from cruxtune.decontam.corpus.view import View

MOST_VIEWS = 100
MOST_CHARACTERS = 2_000_000
"""In the views that are made of one text, beyond twice its length."""

_DECODERS = (unescaped, without_html, without_typography, without_colours, without_percent_escapes)
_ALL = (*_DECODERS, with_words_apart, without_margins, without_prefixes, diff_sides)
# One pattern each, since a pattern that starts with a literal is far faster than alternatives,
# and the more so the rarer its first character.
_DEF = re.compile(r"f(?<=def)[ \t]++\w++ *+\(").search
_PRINT = re.compile(r"\((?:(?<=print\()|(?<=print \())").search
_RETURN = re.compile(r"urn(?:(?<=  return)|(?<=[\t\n]return))").search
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
            if found and (quoted := wrapped_quotes(view, unwrapper)):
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
        others += filter(_only_sets_up, code)
        code = list(filterfalse(_only_sets_up, code))
    return Unwrapped(code, others, complete=True)


def _only_sets_up(view: View) -> bool:
    return not (_defines_or_prints(view.text) or "lambda" in view.text)


def _defines_or_prints(text: str) -> bool:
    return "(" in text and bool(_DEF(text) or _PRINT(text))


def _may_hide_code(text: str) -> bool:
    # A search for one character is many times faster than one for a word.
    has_escapes = "\\" in text or "<" in text or "&" in text or "%" in text or "\x1b" in text
    return (has_escapes or not text.isascii()) and any(search(text) for search in _KEYWORDS)
