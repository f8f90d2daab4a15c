"""What one change does to a model, item by item: reasoning first, or renamed variables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from cruxtune.analysis.models.lineup import Entry, Lineup
from cruxtune.analysis.models.pairing import Pairing
from cruxtune.core.statistics import Difference, estimate_difference
from cruxtune.core.types import PredictionTask


@dataclass(frozen=True)
class Effect(Difference):
    """The pass@1 of `variant` minus that of `model`, and how many items each of them solves."""

    task: PredictionTask
    model: str
    variant: str
    before: float
    after: float
    both: int
    lost: int
    gained: int
    neither: int


def effects(lineup: Lineup, pairings: Sequence[Pairing]) -> list[Effect]:
    return [
        _effect(lineup.entry(plain, task), lineup.entry(variant, task), lineup.functions)
        for plain, variant, task in pairings
    ]


def _effect(plain: Entry, variant: Entry, functions: Sequence[str]) -> Effect:
    cells = Counter(zip(_solved(plain), _solved(variant), strict=True))
    return Effect(
        **asdict(estimate_difference(variant.scores, plain.scores, functions)),
        task=plain.task,
        model=plain.label,
        variant=variant.label,
        before=plain.pass_at_1,
        after=variant.pass_at_1,
        both=cells[True, True],
        lost=cells[True, False],
        gained=cells[False, True],
        neither=cells[False, False],
    )


def _solved(entry: Entry) -> list[bool]:
    """By most answers, not by any: that would favour whichever side drew more, or more varied."""
    return [2 * sum(counted) > len(counted) for counted in entry.counted]
