"""What a grammar consists of. `basic.py` and `wide/` each make one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.roles import Role
from cruxtune.data_prep.sources.synthesis.rules import RuleBook
from cruxtune.data_prep.sources.synthesis.scope import Scope, Step
from cruxtune.data_prep.sources.synthesis.themes import Theme

StepWriter = Callable[[Scope], Step]
EndingWriter = Callable[[Scope], Ending]


class Level(NamedTuple):
    steps: tuple[int, ...]
    """Picked from, for the number of steps before the ending."""
    size: int
    """The most items in an input list."""
    loops: float
    """Scales the odds of a step with a loop."""


LEVELS = {
    "drill": Level(steps=(0,), size=5, loops=0),
    "easy": Level(steps=(0, 1, 1, 1), size=5, loops=0.4),
    "medium": Level(steps=(0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3), size=6, loops=1),
    "hard": Level(steps=(3, 4, 4, 5), size=7, loops=2),
}


class Grammar(NamedTuple):
    themes: Odds[Theme]
    roles: Mapping[str, Role]
    max_parameters: int
    expressions: RuleBook
    tests: RuleBook
    updates: RuleBook
    while_loops: RuleBook
    unpackings: RuleBook
    steps: Mapping[str, Odds[StepWriter]]
    """By difficulty."""
    endings: Odds[EndingWriter]
    lone_endings: Sequence[EndingWriter]
    """Picked from, for a function with no step before its ending."""
    results: str
    """The kinds that a function may return."""
