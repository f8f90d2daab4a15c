"""Test accuracy on items with a neighbour in the training data, and on those without."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cruxtune.analysis.curves import Curve
from cruxtune.core.layout import RunFolder
from cruxtune.core.samples import read_samples
from cruxtune.core.statistics import Estimate, bootstrap_mean
from cruxtune.core.types import Task
from cruxtune.eval_hooks.scored import Scored, item_score, read_scored


@dataclass(frozen=True)
class GroupAccuracy:
    task: Task
    group: str
    before: Estimate
    after: Estimate


def touched_items(folder: RunFolder, decontam: dict[str, Any], leaked: int) -> set[str]:
    """Benchmark ids with a neighbour that decontamination kept, or that were leaked on purpose."""
    touched = {item["benchmark_id"] for item in decontam["items"] if item["after"]}
    if leaked:
        samples = read_samples(folder.train_samples)
        touched |= {sample.extra["leak"] for sample in samples if "leak" in sample.extra}
    return touched


def accuracy_by_overlap(
    folder: RunFolder, curves: Sequence[Curve], touched: set[str]
) -> list[GroupAccuracy]:
    groups = []
    for curve in (curve for curve in curves if curve.split == "test"):
        before, after = (
            read_scored(folder.evaluation(point.step, "test", curve.task) / "scored.json")
            for point in (curve.before, curve.after)
        )
        for group, wanted in (("touched", True), ("clean", False)):
            if ids := [item for item in after.generations if (item in touched) == wanted]:
                estimates = _pass_at_1(before, ids), _pass_at_1(after, ids)
                groups.append(GroupAccuracy(curve.task, group, *estimates))
    return groups


def _pass_at_1(scored: Scored, ids: Sequence[str]) -> Estimate:
    results = scored.results()
    values = [item_score(results[item], 1) for item in ids]
    return bootstrap_mean(values, [scored.functions[item] for item in ids])
