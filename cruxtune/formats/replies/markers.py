"""Find tags and special tokens in a reply, passing over those that stand inside a string."""

import re
from collections.abc import Iterator

# Prose has apostrophes, so a string opens and closes only where no word touches it.
STRING = r"""(?<![\w\\])[bBrR]?(?:'(?:\\.|[^\\'\n])*+'|"(?:\\.|[^\\"\n])*+")(?!\w)"""

_MID_SENTENCE = re.compile(r"""[a-z,] [`'"(]?\Z""")
_SENTENCE_GOES_ON = re.compile(r"""[`'")]|[.,;:](?:\s|\Z)|/| (?!assert |f\()[a-z]""")


class Markers:
    def __init__(self, pattern: str) -> None:
        self._anywhere = re.compile(pattern)
        self._or_string = re.compile(f"{pattern}|(?P<string>{STRING})")

    def find(self, text: str, start: int = 0) -> Iterator[re.Match[str]]:
        if self._anywhere.search(text, start):  # Most texts have none, and this scan is quicker.
            yield from (m for m in self._or_string.finditer(text, start) if not m["string"])

    def first(self, text: str) -> re.Match[str] | None:
        return next(self.find(text), None)

    def opens(self, text: str) -> bool:
        return self._anywhere.match(text.lstrip()) is not None


def is_mentioned(marker: re.Match[str]) -> bool:
    """Whether a sentence only talks about the marker, as "I will use <think> tags" does."""
    text, (start, end) = marker.string, marker.span()
    before = text[max(start - 3, 0) : start]
    return bool(_MID_SENTENCE.search(before) and _SENTENCE_GOES_ON.match(text, end))
