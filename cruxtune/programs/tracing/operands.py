"""Write an operand of a fine trace, with its value unless the reader has that at hand."""

from typing import NamedTuple

from cruxtune.programs.tracing.sites import Site
from cruxtune.programs.tracing.values import INDEXED

HOLDS = "@"
"""Between a variable and its value."""
PREVIOUS = "_"
"""Stands for the result of the step before."""

_SHORT = 2
"""Characters of a value that costs no more than a reference to it, and so is always written."""
_SHORT_IN_LOOP = 3
"""And of one that is written in every turn, such as a character."""


class Operand(NamedTuple):
    name: str
    """Empty unless it is a variable."""
    text: str
    """Empty for a function or a module, which its name stands for."""
    step: int = -1
    """The number of steps when one of them gave this value."""


class Shown:
    """What a trace has said so far about its variables."""

    def __init__(self) -> None:
        self.near: dict[str, str] = {}
        """Those that the last step mentions."""
        self._written: dict[tuple[str, bool], str] = {}
        """The last value written for each, indexed and not."""

    def sets(self, changes: dict[str, str]) -> None:
        """The last step gives these values."""
        self.near.update(changes)
        for name, text in changes.items():
            self._written[name, False] = text

    def spell(
        self, operand: Operand, site: Site, mentioned: dict[str, str], follows: bool = False
    ) -> str:
        """Adds to what its step has `mentioned`. It `follows` if the last step computed it."""
        name, text, _ = operand
        if not name:
            return PREVIOUS if follows and len(text) > _SHORT else text
        if not text:
            return name
        key = name, text[0] == INDEXED
        near = len(text) > _SHORT and text in (self.near.get(name), mentioned.get(name))
        mentioned[name] = text
        if near or (site.in_loop and len(text) > _SHORT_IN_LOOP and self._written.get(key) == text):
            return name
        self._written[key] = text
        return name + text if key[1] else name + HOLDS + text
