"""Every item's score at every evaluated step of a run."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, PredictionTask, Sample, Split
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import item_score
from cruxtune.io.samples import read_samples

Floats = NDArray[np.float64]
Part = tuple[Split, PredictionTask]
_Name = TypeVar("_Name", bound=str)


@dataclass(frozen=True, eq=False)
class History:
    steps: tuple[int, ...]
    items: tuple[str, ...]
    functions: tuple[str, ...]
    """For each item, a name that the items of one function share."""
    scores: Floats
    """pass@1 in percent, with a row for each item and a column for each step."""
    seeds: Mapping[int, "History"] = field(default_factory=dict)
    """Where `scores` is a mean over seeds, the history of each, with these same `steps`."""

    @property
    def runs(self) -> list["History"]:
        return list(self.seeds.values()) or [self]

    def at(self, step: int) -> Floats:
        return self.scores[:, self.steps.index(step)]


def read_histories(folder: RunFolder, without: Collection[int] = ()) -> dict[Part, History]:
    """The history of each split and task that has been evaluated, `without` some steps."""
    return read_split_histories(folder, SPLITS, without)


def read_split_histories(
    folder: RunFolder, splits: Iterable[_Name], without: Collection[int] = ()
) -> dict[tuple[_Name, PredictionTask], History]:
    """`splits` may name any of `eval.benchmarks`.

    The steps are those in the metrics: a run that resumed from an earlier checkpoint can still
    hold the answers of steps that it took back.
    """
    recorded = [row for row in read_metrics(folder.metrics) if row.metric == "pass@1"]
    found = {}
    for task, split in product(PREDICTION_TASKS, splits):
        steps = [row.step for row in recorded if (row.split, row.task) == (split, task)]
        files = {step: folder.scored(step, split, task) for step in steps if step not in without}
        if files := {step: path for step, path in files.items() if path.exists()}:
            found[split, task] = _history(files)
    return found


def samples_file(folder: RunFolder, split: str) -> Path:
    """The file from which the split's items were drawn."""
    seen = folder.seen_samples
    files = {"train": seen, "heldout": folder.heldout_samples, "test": folder.benchmark}
    return files.get(split, folder.named_benchmark(split))


def evaluated_samples(
    folder: RunFolder, split: Split, histories: Mapping[Part, History]
) -> dict[str, Sample]:
    """The split's evaluated samples, or none if the folder was copied or cleared without them."""
    wanted = {item for part, h in histories.items() if part[0] == split for item in h.items}
    path = samples_file(folder, split)
    if not (wanted and path.exists()):
        return {}
    found = {sample.id: sample for sample in read_samples(path) if sample.id in wanted}
    return found if len(found) == len(wanted) else {}


def _history(files: Mapping[int, Path]) -> History:
    functions: Mapping[str, str] = {}
    columns = []
    for path in files.values():
        scored = read_scored(path)
        functions = functions or scored.functions
        if scored.functions != functions:
            raise InputError(
                f"{path} holds other items than {next(iter(files.values()))}. "
                "Restore the one that was replaced, or delete it."
            )
        results = scored.results()
        columns.append([item_score(results[item], 1) for item in functions])
    return History(tuple(files), tuple(functions), tuple(functions.values()), np.array(columns).T)
