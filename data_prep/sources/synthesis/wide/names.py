"""Unfamiliar names for variables, so that a model has to copy a name and cannot recall it."""

import builtins
import keyword
from functools import cached_property

from cruxtune.data_prep.sources.synthesis.kinds import Kind
from cruxtune.data_prep.sources.synthesis.library import MODULES
from cruxtune.data_prep.sources.synthesis.scope import Draft
from cruxtune.data_prep.sources.synthesis.vocabulary import DIGITS, LOWER, UPPER, WORDS
from cruxtune.data_prep.sources.synthesis.wide.themes import syllables

_RESERVED = frozenset({"f", "self", *keyword.kwlist, *vars(builtins), *MODULES})
_PREFIXES = ("new", "my", "input", "the", "old", "temp", "cur", "all", "sorted", "final", "test")
_SUFFIXES = ("list", "str", "dict", "val", "copy", "num", "len", "arr", "out", "1", "2", "a", "b")


class WideDraft(Draft):
    strangeness: tuple[float, ...] = (0, 0, 0.3, 0.3, 0.6, 1)
    """Picked from, for the share of a function's names that are unfamiliar."""

    @cached_property
    def _unfamiliar(self) -> float:
        return self.dice.pick(self.strangeness)

    def name(self, wishes: str, kind: Kind = "") -> str:
        if self.dice.chance(self._unfamiliar):
            name = self._made_up(self.dice.pick(wishes.split() or WORDS))
            if name not in _RESERVED and name not in self.taken:
                self.taken.append(name)
                return name
        return super().name(wishes, kind)

    def _made_up(self, usual: str) -> str:
        dice = self.dice
        match dice.between(0, 11):
            case 0 | 1 | 2:
                return dice.pick(LOWER)
            case 3 | 4:
                return dice.pick(WORDS)
            case 5:
                return syllables(dice)
            case 6:
                return "".join(dice.several(LOWER, 2, 4))
            case 7:
                return dice.pick((usual, dice.pick(LOWER), dice.pick(UPPER))) + dice.pick(DIGITS)
            case 8:
                return f"{dice.pick(_PREFIXES)}_{usual}"
            case 9:
                return f"{usual}_{dice.pick(_SUFFIXES)}"
            case 10:
                return f"{dice.pick(WORDS)}_{dice.pick((usual, dice.pick(WORDS)))}"
        return dice.pick(WORDS) + usual.title()


class DrillDraft(WideDraft):
    """With the usual names, there would be too few different functions of one line."""

    strangeness = (0.7, 1, 1)
