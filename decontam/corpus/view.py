"""A text with some wrapping taken off, which knows where each character came from."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from re import Match, Pattern
from typing import NamedTuple

Part = tuple[int, str]
"""A stretch of a new view: where it begins in the old one, and its text."""


class View(NamedTuple):
    text: str
    parent: "View | None" = None
    starts: Sequence[int] = ()
    """Where each part begins in `text`."""
    origins: Sequence[int] = ()
    """Where each part begins in the parent's text."""

    def made_of(self, parts: Iterable[Part]) -> "View":
        origins, texts = zip((0, ""), *parts, strict=True)
        return View(
            "".join(texts), self, list(accumulate(map(len, texts[:-1]), initial=0)), origins
        )

    def replacing(
        self,
        pattern: Pattern[str],
        replace: Callable[[Match[str]], str],
        start: int = 0,
        end: int | None = None,
    ) -> Iterator[Part]:
        """The parts of `pattern.sub(replace, text[start:end])`."""
        end = len(self.text) if end is None else end
        for match in pattern.finditer(self.text, start, end):
            yield start, self.text[start : match.start()]
            yield match.start(), replace(match)
            start = match.end()
        yield start, self.text[start:end]

    def original(self, position: int) -> int:
        """The position in the text as it came."""
        if self.parent is None:
            return min(position, len(self.text))
        part = bisect_right(self.starts, position) - 1
        return self.parent.original(self.origins[part] + position - self.starts[part])
