"""Find tags and special tokens in a reply, passing over those that stand inside a string."""

import re
from collections.abc import Iterator

# Prose has apostrophes, so a string opens and closes only where no word touches it.
STRING = r"""(?<![\w\\])[bBrR]?(?:'(?:\\.|[^\\'\n])*+'|"(?:\\.|[^\\"\n])*+")(?!\w)"""

_MID_SENTENCE = re.compile(r"""[a-z,] [`'"(]?\Z""")


class Markers:
    def __init__(self, pattern: str) -> None:
        self._anywhere = re.compile(pattern)
        self._or_string = re.compile(f"{pattern}|(?P<string>{STRING})")

    def find(self, text: str) -> Iterator[re.Match[str]]:
        if self._anywhere.search(text):  # Most texts have none, and this scan is the quicker.
            yield from (found for found in self._or_string.finditer(text) if not found["string"])

    def first(self, text: str) -> re.Match[str] | None:
        return next(self.find(text), None)

    def opens(self, text: str) -> bool:
        return self._anywhere.match(text.lstrip()) is not None


def is_mid_sentence(marker: re.Match[str]) -> bool:
    """Such a marker may be only talked about, as in "I will use <think> tags"."""
    start = marker.start()
    return _MID_SENTENCE.search(marker.string[max(start - 3, 0) : start]) is not None
