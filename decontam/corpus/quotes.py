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

    Only HTML and diffs are looked at, whose views keep the whole text. `&lt;` in a string may be
    all that shows of escaped code, but that has neither tags nor escaped quotes between bare ones.
    """
    text = view.text
    is_html = unwrapper is without_html and (has_tags(text) or "&quot;" in text)
    applies = is_html or unwrapper is diff_sides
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
