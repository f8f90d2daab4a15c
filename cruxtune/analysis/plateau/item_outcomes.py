"""Which items a run learned, forgot, always solved or never solved."""

from typing import Literal, get_args

from cruxtune.analysis.plateau.history import History

ItemOutcome = Literal["learned", "forgotten", "always solved", "never solved", "unsteady"]
ITEM_OUTCOMES: tuple[ItemOutcome, ...] = get_args(ItemOutcome)

SOLVED = 50.0
"""An item is solved at a step where at least this share of its answers pass, in percent."""


def item_outcomes(history: History) -> dict[str, ItemOutcome]:
    """An `unsteady` item ends as it began, solved or not, but was the other in between."""
    return dict(zip(history.items, map(_outcome, (history.scores >= SOLVED).tolist()), strict=True))


def _outcome(solved: list[bool]) -> ItemOutcome:
    if solved[0] != solved[-1]:
        return "learned" if solved[-1] else "forgotten"
    if all(solved):
        return "always solved"
    return "unsteady" if any(solved) else "never solved"
