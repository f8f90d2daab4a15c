"""The echo floors of a run, worked out again where an earlier release stored a weaker one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from cruxtune.analysis.plateau.history import evaluated_samples, read_histories
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, PredictionTask, Sample
from cruxtune.eval_hooks.scoring.echo import ECHOES, FLOOR, echo_scores
from cruxtune.sandbox.pool import Sandbox

FLOOR_METRICS = frozenset({FLOOR, *(name for names in ECHOES.values() for name in names)})


def strongest_floors(folder: RunFolder, metrics: Sequence[Metric]) -> list[Metric]:
    """The rows of `FLOOR_METRICS`. An old floor stands only if its split's samples are gone."""
    rows = [row for row in metrics if row.metric in FLOOR_METRICS]
    current = {(row.split, row.task) for row in rows if row.metric != FLOOR}
    old = {(row.split, row.task): row for row in rows if (row.split, row.task) not in current}
    histories = read_histories(folder) if old else {}
    for split in SPLITS:
        samples = tuple(evaluated_samples(folder, split, histories).values())
        for task in PREDICTION_TASKS:
            if samples and (row := old.get((split, task))):
                rows.remove(row)
                scores = _scores(samples, task).items()
                rows += (replace(row, metric=name, value=s.value) for name, s in scores)
    return rows


@lru_cache(maxsize=16)
def _scores(samples: tuple[Sample, ...], task: PredictionTask) -> dict[str, Estimate]:
    """Cached, since the runs of a study share their items."""
    with Sandbox(1) as sandbox:
        return echo_scores(samples, task, sandbox)
