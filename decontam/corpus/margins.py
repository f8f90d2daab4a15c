"""Take off what stands at the start of each line: quote marks, numbers, prompts and diff signs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix

from cruxtune.decontam.corpus.view import Part, View

_MARGIN = re.compile(
    r"""\n[ \t]*+
    (?= [>.\#/*|\[(\dILl] | [\w/.-]*\.py )  # Most lines end here, which is twice as fast.
    (?:
        (?P<prompt> (?:>>>|\.\.\.+:?)(?=\s|$) | In\ ?\[[\d ]*\]: )
      | (?P<quote> > )
      | (?P<comment> \#++ | //++ | \* | \| )
      | (?P<number> (?:(?:[\w/-]*+\.){1,9}py[:-] | [\[(]?(?:L|[Ll]ine\ ?)?) \d++ [\])]?
                    (?:\ *+[|:\u2192\u2502\u2503] | [.\t-])? (?:\ *+->)? )
    )\ ?""",
    re.VERBOSE,
)
_CHANGE = re.compile(r"\n( *+)([+-])(?:  |\t| ?(?:def |return |print\(|\w+ = ))")
_DEF = re.compile(r"def(?<![^\W\d]def)(?:[ \t]++\w++ ?\(|</|&nbsp;)")
"""Also in HTML, whose tags may part a line from its margin once they are decoded."""
_COMMENTED_CODE = re.compile(r"def(?: \w|</|&nbsp;)|print\(")
_PREFIX_PART = re.compile(r"( *+\d++)|.")
_DIGITS_AS_SPACES = str.maketrans("0123456789", " " * 10)
_LONGEST_PREFIX = 120
_LONGEST_LINE = 1000
_MOST_PREFIXES = 4

_Line = tuple[int, int, int]
"""Where a line begins, where its margin ends, and where the line ends."""


def without_margins(view: View) -> Iterator[View]:
    """For each kind of margin, the lines that have it."""
    text = view.text
    kinds: dict[str | None, list[_Line]] = defaultdict(list)
    # A pattern that starts with a newline is found several times faster than one with `^`.
    for match in _MARGIN.finditer(f"\n{text}"):
        end = text.find("\n", match.end() - 1) + 1 or len(text)
        kinds[match.lastgroup].append((match.start(), match.end() - 1, end))
    for kind, lines in kinds.items():
        if kind == "comment" and not _has_commented_code(text, lines):
            continue
        yield view.made_of(_unmargined(text, lines))
        # After `9  x` and `10 x` the code is aligned, and after `9 x` and `10 x` it is not.
        if kind == "number" and len({code - start for start, code, _ in lines}) > 1:
            yield view.made_of(_unmargined(text, lines, keep_columns=True))


def without_prefixes(view: View) -> Iterator[View]:
    """For what begins both a `def`'s line and the next, as in a log, the lines with it."""
    # Lines of prose share their first letters too, which must not crowd out a whole prefix.
    kinds: dict[bool, set[str]] = defaultdict(set)
    for prefix, is_whole in _prefixes(view.text):
        if len(seen := kinds[is_whole]) == _MOST_PREFIXES:
            continue
        pattern = _PREFIX_PART.sub(lambda m: r" *+\d++" if m[1] else re.escape(m[0]), prefix)
        if pattern not in seen:
            seen.add(pattern)
            lines = re.finditer(rf"^{pattern} ?(.*\n?)", view.text, re.MULTILINE)
            yield view.made_of((line.start(1), line[1]) for line in lines)


def diff_sides(view: View) -> Iterator[View]:
    """The text after a diff, and the text before it."""
    indents = {sign: indent for indent, sign in _CHANGE.findall(f"\n{view.text}")}
    if indents and "@@ -" in view.text:  # The lines of the other side may be wrapped.
        indents = dict.fromkeys("+-", next(iter(indents.values()))) | indents
    for sign, indent in indents.items():
        other = "-" if sign == "+" else "+"
        pattern = re.compile(rf"^ {{{len(indent)}}}(?:[{sign} ]|[{other}].*\n?)", re.MULTILINE)
        yield view.made_of(view.replacing(pattern, lambda _: ""))


def _prefixes(text: str) -> Iterator[tuple[str, bool]]:
    """What each `def`'s line shares with the next, and whether that is all before the `def`."""
    for head in _DEF.finditer(text):
        window = text[max(head.start() - _LONGEST_LINE, 0) : head.start()]
        before = window.rpartition("\n")[2].rstrip()
        if before and (following := text.find("\n", head.end(), head.end() + _LONGEST_LINE) + 1):
            starts = before[:_LONGEST_PREFIX], text[following : following + _LONGEST_PREFIX]
            shared = commonprefix([*map(_shape, starts)])  # noqa: RUF071 (these are not paths)
            prefix = before[: len(shared)].rstrip()
            # Highlighted lines begin with like tags, which go when the HTML is decoded.
            if prefix == before or (prefix and "<" not in prefix):
                yield prefix, prefix == before


def _shape(prefix: str) -> str:
    """Line numbers and times differ from line to line."""
    return prefix.translate(_DIGITS_AS_SPACES)


def _has_commented_code(text: str, lines: list[_Line]) -> bool:
    return any(_COMMENTED_CODE.search(text, start, end) for start, _, end in lines)


def _unmargined(text: str, lines: list[_Line], *, keep_columns: bool = False) -> Iterator[Part]:
    last = 0
    for start, code, end in lines:
        if start > last:
            # A function may begin in mid-sentence, on the line before.
            before = text.rfind("\n", 0, start - 1) + 1
            if "def " in text[before:start]:
                yield before, text[before:start]
        if keep_columns:
            yield start, " " * (code - start)
        yield code, text[code:end]
        last = end
