"""Choose the best step and when to stop, by the heldout split and never by the benchmark."""

import math
from collections import defaultdict
from statistics import fmean

from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics


def evaluated_steps(folder: RunFolder) -> set[int]:
    return {row.step for row in read_metrics(folder.metrics) if row.metric == "pass@1"}


def evaluation_unfinished(folder: RunFolder, step: int) -> bool:
    """Whether `step` began to be evaluated, and has no scores."""
    return folder.evaluated_weights(step).exists() and step not in evaluated_steps(folder)


def heldout_curve(folder: RunFolder) -> dict[int, float]:
    """Heldout pass@1 at each evaluated step, in order, as the mean over the tasks."""
    values = defaultdict(list)
    for row in read_metrics(folder.metrics):
        if row.split == "heldout" and row.metric == "pass@1":
            values[row.step].append(row.value)
    # Equal scores must tie, whichever way the tasks' shares were rounded.
    return {step: round(fmean(scores), 9) for step, scores in values.items()}


def best_step(folder: RunFolder, until: float = math.inf) -> int | None:
    """The first step with the highest heldout score; 0 if training never beat the base model."""
    return _peak({step: score for step, score in heldout_curve(folder).items() if step <= until})


def out_of_patience(folder: RunFolder, step: int, patience: int | None) -> bool:
    """Whether, by `step`, `patience` evaluations in a row have not beaten the best one."""
    if patience is None:
        return False
    curve = {at: score for at, score in heldout_curve(folder).items() if at <= step}
    best = _peak(curve)
    return best is not None and sum(at > best for at in curve) >= patience


def _peak(curve: dict[int, float]) -> int | None:
    return max(curve, key=curve.__getitem__, default=None)
