"""Whether models, and the two tasks, find the same items hard."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import correlation

from cruxtune.analysis.models.lineup import Lineup
from cruxtune.core.types import PredictionTask

_FEWEST_MODELS = 3
"""Two points always lie on a line."""


@dataclass(frozen=True)
class ModelCorrelation:
    task: PredictionTask
    model: str
    other: str
    r: float | None


@dataclass(frozen=True)
class TaskCorrelation:
    model: str
    r: float | None


@dataclass(frozen=True)
class Correlations:
    """Pearson's r. It is None where one side never varies."""

    between_models: list[ModelCorrelation]
    """Of two models' pass@1, over items."""
    between_tasks: list[TaskCorrelation]
    """Of one model's input and output pass@1, over items."""
    between_tasks_over_models: float | None
    """Of the models' overall input and output pass@1."""


def correlations(lineup: Lineup) -> Correlations:
    outputs = {entry.label: entry for entry in lineup.on("output")}
    both = [(entry, outputs[entry.label]) for entry in lineup.on("input") if entry.label in outputs]
    overall = [i.pass_at_1 for i, _ in both], [o.pass_at_1 for _, o in both]
    return Correlations(
        [
            ModelCorrelation(task, a.label, b.label, _pearson(a.scores, b.scores))
            for task in lineup.tasks
            for a, b in combinations(lineup.on(task), 2)
        ],
        [TaskCorrelation(i.label, _pearson(i.scores, o.scores)) for i, o in both],
        _pearson(*overall) if len(both) >= _FEWEST_MODELS else None,
    )


def _pearson(a: Sequence[float], b: Sequence[float]) -> float | None:
    if len(set(a)) < 2 or len(set(b)) < 2:
        return None
    return max(-1.0, min(1.0, correlation(a, b)))
