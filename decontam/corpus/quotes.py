"""Keep a source file from being parsed again for a wrapping that only its strings have."""

import re
from collections.abc import Callable, Iterator

from cruxtune.decontam.corpus.escapes import has_tags, without_html
from cruxtune.decontam.corpus.margins import diff_sides
from cruxtune.decontam.corpus.screening import is_crowded
from cruxtune.decontam.corpus.statements import STRING
from cruxtune.decontam.corpus.view import View

_QUOTED = re.compile(rf"""\#(?<!\S\#).*+(?:\n[ \t]*+\#.*+)*+|{STRING}|(?P<stray>['"]|\\.)""")
"""Comments and strings. Python has no stray quote or backslash outside them."""


def wrapped_quotes(view: View, unwrapper: Callable[[View], Iterator[View]]) -> View | None:
    """The strings and comments that have the wrapping, if nothing else in a source file has it.

    Only HTML and diffs are looked at, whose views keep the whole text. With no tag, entities
    in strings may be all that shows of escaped code.
    """
    text = view.text
    applies = unwrapper is diff_sides or (unwrapper is without_html and has_tags(text))
    if not (applies and is_crowded(text)):
        return None
    quotes, outside, done = [], [], 0
    for each in _QUOTED.finditer(text):
        if each["stray"]:
            return None
        quotes.append(each)
        outside.append(text[done : each.start()])
        done = each.end()
    if any(unwrapper(View("''".join([*outside, text[done:]])))):
        return None
    wrapped = (each for each in quotes if any(unwrapper(View(each[0]))))
    return view.made_of((each.start(), f"{each[0]}\n") for each in wrapped)
