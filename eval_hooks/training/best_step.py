"""Choose the best step and when to stop, by `eval.best_by` and never by the test split."""

import math
from collections import defaultdict
from statistics import fmean

from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder
from cruxtune.core.run_folder.metrics import read_metrics


def evaluated_steps(folder: RunFolder) -> set[int]:
    return {row.step for row in read_metrics(folder.metrics) if row.metric == "pass@1"}


def evaluation_unfinished(folder: RunFolder, step: int) -> bool:
    """Whether `step` began to be evaluated, and has no scores."""
    return folder.evaluated_weights(step).exists() and step not in evaluated_steps(folder)


def selection_split(folder: RunFolder) -> str:
    """The `eval.best_by` of a run, or of the callback that has `folder` to itself."""
    if folder.provenance.exists():
        named = read_json(folder.provenance).get("settings", {}).get("eval.best_by")
    else:
        record = folder.eval / SETTINGS
        named = read_json(record).get("best_by") if record.exists() else None
    return named or "heldout"


def heldout_curve(folder: RunFolder) -> dict[int, float]:
    return _curve(folder, "heldout")


def _curve(folder: RunFolder, split: str) -> dict[int, float]:
    """pass@1 at each evaluated step, in order, as the mean over the tasks."""
    values = defaultdict(list)
    for row in read_metrics(folder.metrics):
        if row.split == split and row.metric == "pass@1":
            values[row.step].append(row.value)
    # Equal scores must tie, whichever way the tasks' shares were rounded.
    return {step: round(fmean(scores), 9) for step, scores in values.items()}


def best_step(folder: RunFolder, until: float = math.inf) -> int | None:
    """The first step with the highest score; 0 if training never beat the base model."""
    return _peak(_selection_curve(folder, until))


def out_of_patience(folder: RunFolder, step: int, patience: int | None) -> bool:
    """Whether, by `step`, `patience` evaluations in a row have not beaten the best one."""
    if patience is None:
        return False
    curve = _selection_curve(folder, step)
    best = _peak(curve)
    return best is not None and sum(at > best for at in curve) >= patience


def _selection_curve(folder: RunFolder, until: float) -> dict[int, float]:
    curve = _curve(folder, selection_split(folder))
    return {step: score for step, score in curve.items() if step <= until}


def _peak(curve: dict[int, float]) -> int | None:
    return max(curve, key=curve.__getitem__, default=None)
