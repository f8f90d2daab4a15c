"""Undo what changes a program's characters: escapes, HTML, typography and colours."""

import html
import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from cruxtune.decontam.corpus.view import Part, View

# In a notebook each line of code is a string of its own.
_NEXT_STRING = r'\\n",\s*+"'
_ESCAPED_LINES = re.compile(rf'\\(?:n",\s*+"|[n"]|u00)(?:{_NEXT_STRING}|[^\n])*+')
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{4}|\\x\w\w|\\."
_ESCAPES = {
    "": re.compile(_ESCAPE),
    '"': re.compile(f'{_NEXT_STRING}|{_ESCAPE}|"'),
    "'": re.compile(f"{_ESCAPE}|'"),
}
"""By the quote that delimits strings."""
_SIMPLE = {"n": "\n", "r": "", "t": "\t", "\\": "\\", "/": "/", '"': '"', "'": "'"}
_JSON = re.compile(r'":\s?["\[]|^\s*\[?"')
_KEYED_REPR = re.compile(r"""':\s?['"\[]|^\s*[\[(]?'""")
_REPR = re.compile(rf"{_KEYED_REPR.pattern}|=\s?'")
_UNQUOTED_DEF = re.compile(r"""[^'"]*?def \w{1,99}\([^\\'"]{0,200}+\\n""")

_ATTRIBUTE = r"""\s+[\w:-]+=(?:"[^"<]*+"|'[^'<]*+'|[\w#:;%-]++)"""
_MARKUP = re.compile(rf"</?([A-Za-z][\w:]*+)(?:{_ATTRIBUTE})*+\s*+/?>|&#?\w{{1,8}};")
_TAG = re.compile(r"<(?i:br|code|div|font|li|p|pre|span|td)[\s/>]")
_ENTITY = re.compile(r"&#?\w{2,8};")
_BREAKS = frozenset({"br", "code", "div", "li", "p", "pre", "tr"})

_TYPOGRAPHY = {"\xa0": " ", "\u2003": " ", "\u200b": "", "\ufeff": ""}
_TYPOGRAPHY |= {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_TYPOGRAPHY |= {"\u2013": "-", "\u2212": "-"}
_TYPOGRAPHY |= {f"\\{mark}": mark for mark in "_*[]"}
_SHELL_QUOTES = ("'\"'\"'", "'\\''")
_TYPOGRAPHY |= dict.fromkeys(_SHELL_QUOTES, "'")
_TYPOGRAPHIC = re.compile("|".join(map(re.escape, _TYPOGRAPHY)))
_ODD_SPACES = "\xa0\u2003\u200b\ufeff"
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"
"""Any of them may open a string: text from a PDF has only the closing ones."""
# Prose has these marks too. Looking for one character is far faster than trying a pattern.
_MARKS_IN_CODE = [
    *((mark, re.compile(rf"{mark}(?:(?<=[(\[=].)|(?<=[(\[=] .))")) for mark in _CURLY_QUOTES),
    *((mark, re.compile(rf"\n[ \t][^\n]*\W{mark}")) for mark in _CURLY_QUOTES),
    *((mark, re.compile(rf"\n[ \t][^\n{mark}]*+{mark}")) for mark in "\u2013\u2212"),
]
_BARE_BRACKET = re.compile(r"\[(?<=\w\[)")
_RUN_ON_RETURN = re.compile(r"return [ -~]{1,200}+(?<=\w)(?=[\u3040-\u9fff\uac00-\ud7af])")
_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]")
_PERCENT_ESCAPES = re.compile(r"(?:%[\dA-Fa-f]{2})++|\+")
_LINKED_DEF = re.compile(r"def(?:%[\dA-Fa-f]{2}|\+\w++(?:%28|\())")
_CARRIAGE_RETURN = re.compile("\r\n?")


def with_plain_newlines(view: View) -> View:
    if "\r" not in view.text:
        return view
    return view.made_of(view.replacing(_CARRIAGE_RETURN, lambda _: "\n"))


def unescaped(view: View) -> Iterator[View]:
    """The lines that have string escapes, decoded, with each string on lines of its own."""
    if "\\" not in view.text:
        return
    parts: dict[str, list[Part]] = {}
    for found in _ESCAPED_LINES.finditer(view.text):
        start = view.text.rfind("\n", 0, found.start()) + 1
        for quote in _delimiters(view.text[start : found.end()]):
            decoded = view.replacing(_ESCAPES[quote], _unescape, start, found.end())
            parts.setdefault(quote, []).extend([*decoded, (found.end(), "\n")])
    yield from map(view.made_of, parts.values())


def has_tags(text: str) -> bool:
    return "<" in text and _TAG.search(text) is not None


def without_html(view: View) -> Iterator[View]:
    if has_tags(view.text) or ("&" in view.text and _ENTITY.search(view.text)):
        yield view.made_of(view.replacing(_MARKUP, _unmark))


def without_typography(view: View) -> Iterator[View]:
    """Without the spaces and quotes that editors and shells substitute, or Markdown's escapes."""
    text = view.text
    if (
        ("\\" in text and (_SHELL_QUOTES[1] in text or _has_markdown_escapes(text)))
        or ('"' in text and _SHELL_QUOTES[0] in text)
        or any(map(text.__contains__, _ODD_SPACES))
        or any(mark in text and code.search(text) for mark, code in _MARKS_IN_CODE)
    ):
        yield view.made_of(view.replacing(_TYPOGRAPHIC, lambda match: _TYPOGRAPHY[match[0]]))


def with_words_apart(view: View) -> Iterator[View]:
    """Chinese and Japanese put no space after code, and Python reads them as part of a name."""
    if not view.text.isascii() and _RUN_ON_RETURN.search(view.text):
        yield view.made_of(view.replacing(_RUN_ON_RETURN, lambda match: f"{match[0]} "))


def without_colours(view: View) -> Iterator[View]:
    """A terminal's."""
    if "\x1b" in view.text:
        yield view.made_of(view.replacing(_COLOUR, lambda _: ""))


def without_percent_escapes(view: View) -> Iterator[View]:
    """A link to a playground carries its code. Its `+` is a space if a form wrote it."""
    if "%" in view.text and _LINKED_DEF.search(view.text):
        yield view.made_of(view.replacing(_PERCENT_ESCAPES, lambda match: unquote(match[0])))
        yield view.made_of(view.replacing(_PERCENT_ESCAPES, lambda match: unquote_plus(match[0])))


def _has_markdown_escapes(text: str) -> bool:
    """A regular expression escapes brackets and stars too, but in code that leaves others bare."""
    return "\\_" in text or (("\\[" in text or "\\*" in text) and not _BARE_BRACKET.search(text))


def _delimiters(line: str) -> list[str]:
    """The quotes that may enclose the strings of a line. "" stands for a bare string."""
    double = ['"'] if '"' in line else []
    if _UNQUOTED_DEF.match(line):
        return ["", *double]
    if _REPR.search(line):
        return ["'", *double] if _KEYED_REPR.search(line) else ["'", *double, ""]
    return double if _JSON.search(line) else ["", *double]


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) == 1:
        return "\n"
    if escape[1] not in "ux":
        return _SIMPLE.get(escape[1], escape)
    try:
        halves = escape.encode().decode("unicode_escape")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        return escape


def _unmark(match: re.Match[str]) -> str:
    if match[1] is None:
        return html.unescape(match[0]).replace("\xa0", " ")
    return "\n" if match[1].lower() in _BREAKS else ""
