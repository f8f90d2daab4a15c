"""Each model's pass@k with its interval, and which models differ."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations

from cruxtune.analysis.models.lineup import Entry, Lineup
from cruxtune.core.statistics import (
    LEVEL,
    Difference,
    Estimate,
    estimate_difference,
    estimate_mean,
    no_difference,
)
from cruxtune.core.types import PredictionTask
from cruxtune.eval_hooks.scoring.verdicts import item_score


@dataclass(frozen=True)
class Standing:
    model: str
    task: PredictionTask
    pass_at_1: Estimate
    pass_at_5: Estimate | None


@dataclass(frozen=True)
class Lead(Difference):
    """The pass@1 of `model` minus that of `other`, which is no higher."""

    task: PredictionTask
    model: str
    other: str
    p_adjusted: float
    """By Benjamini and Hochberg's method, over all pairs on this task."""
    significant: bool


def standings(lineup: Lineup) -> list[Standing]:
    return [
        Standing(
            entry.label,
            entry.task,
            estimate_mean(entry.scores, lineup.functions),
            estimate_mean([item_score(found, 5) for found in entry.counted], lineup.functions)
            if has_pass_at_5(entry)
            else None,
        )
        for entry in lineup.entries
    ]


def has_pass_at_5(entry: Entry) -> bool:
    """Greedy answers are all one answer, and the leaderboard's 100 for too few is no measure."""
    return min(entry.drawn) >= 5 and entry.source.temperature != 0


def ranked_pairs(lineup: Lineup, task: PredictionTask) -> list[tuple[Entry, Entry]]:
    """Every pair of models on `task`, the higher score first."""
    return list(combinations(sorted(lineup.on(task), key=lambda entry: -entry.pass_at_1), 2))


def leads(lineup: Lineup) -> list[Lead]:
    found = []
    for task in lineup.tasks:
        pairs = ranked_pairs(lineup, task)
        tests = [_difference(a, b, lineup.functions) for a, b in pairs]
        adjusted = adjust_p_values([test.p_value for test in tests])
        found += [
            Lead(
                **asdict(test),
                task=task,
                model=a.label,
                other=b.label,
                p_adjusted=p,
                significant=p < LEVEL,
            )
            for (a, b), test, p in zip(pairs, tests, adjusted, strict=True)
        ]
    return found


def _difference(a: Entry, b: Entry, functions: Sequence[str]) -> Difference:
    if a.source.results.path.samefile(b.source.results.path):
        return no_difference(len(functions))
    return estimate_difference(a.scores, b.scores, functions)


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's adjustment, which bounds the share of false findings.

    Holm's would not do: a p-value is at least 0.0001, so among more than 32 models it could find
    no difference at all.
    """
    count, lowest = len(p_values), 1.0
    adjusted = [1.0] * count
    for rank, index in reversed(list(enumerate(sorted(range(count), key=p_values.__getitem__), 1))):
        lowest = adjusted[index] = min(lowest, p_values[index] * count / rank)
    return adjusted
