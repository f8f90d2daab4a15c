"""Stray inputs: those that a function was not written for, on which its steps often do nothing."""

import re
from typing import Any

from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.kinds import is_container
from cruxtune.data_prep.sources.synthesis.scope import Draft
from cruxtune.data_prep.sources.synthesis.wide.presentation import Presented

_WAYS = Odds(
    [(1.3, "empty"), (1, "short"), (4, "unrelated"), (0.7, "empty operand"), (3, "mismatched")]
)
_EXPLOSIVE = re.compile(r"\bint\(|combinations\(|product\(|factorial\(|(\*\*|<<) \D")
"""Code that could take very long on a value that it has not been tried on."""


def stray(function: Presented, draft: Draft, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """`arguments` with one of them emptied, cut short or exchanged for an unrelated value."""
    dice, (first, *others) = draft.dice, arguments
    way = dice.weighted(_WAYS) if is_container(draft.theme.kind) else "mismatched"
    if way == "empty":
        return type(first)(), *others
    if way == "short":
        return _shortened(first), *others
    if way == "unrelated" and not _EXPLOSIVE.search(function.code):
        return _unrelated(draft), *others
    # An empty operand could make a `while` loop endless.
    can_be_empty = others and type(others[-1]) in (str, list) and "while" not in function.code
    if way == "empty operand" and can_be_empty:
        return first, *others[:-1], type(others[-1])()
    return first, *dice.pick(function.arguments)[1:]


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(list(value.items())[:1])
    return set(sorted(value)[:1]) if isinstance(value, set) else value[:1]


def _unrelated(draft: Draft) -> Any:
    if "int" in draft.theme.kind:  # Another theme's numbers may be far larger.
        return draft.theme.draw(draft.palette)
    while True:
        theme = draft.dice.weighted(draft.grammar.themes)
        if theme.kind == draft.theme.kind:
            return theme.draw(draft.palette)
