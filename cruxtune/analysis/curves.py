"""Accuracy curves from a run's metrics, and what they come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cruxtune.analysis.floors import strongest_floors
from cruxtune.analysis.intervals import with_intervals
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, STAND_IN, PredictionTask
from cruxtune.eval_hooks.scoring.echo import FLOOR, strongest_echo


@dataclass(frozen=True)
class Curve:
    split: str
    task: PredictionTask
    points: tuple[Metric, ...]
    """pass@1 at each evaluated step, in order."""
    echo_floor: float | None
    echo: str | None = None
    """The way of copying that sets the floor. None if the run tried only one."""

    @property
    def before(self) -> Metric:
        return self.points[0]

    @property
    def after(self) -> Metric:
        return self.points[-1]


def read_scores(folder: RunFolder) -> list[Metric]:
    """A run's pass@k and echo floors, with intervals that are all of one method."""
    rows = read_metrics(folder.metrics)
    passes = [m for m in rows if "pass@" in m.metric]
    return with_intervals(folder, [*passes, *strongest_floors(folder, rows)])


def benchmark_curves(metrics: Sequence[Metric]) -> list[Curve]:
    """Those of `eval.benchmarks`."""
    return accuracy_curves(metrics, sorted({m.split for m in metrics if m.label} - {*SPLITS}))


def accuracy_curves(metrics: Sequence[Metric], splits: Sequence[str] = SPLITS) -> list[Curve]:
    curves = []
    for task in PREDICTION_TASKS:
        for split in splits:
            own = sorted((m for m in metrics if (m.split, m.task) == (split, task)), key=_step)
            points = tuple(m for m in own if m.metric == "pass@1")
            first = {m.metric: m.value for m in reversed(own)}
            if points:
                curves.append(
                    Curve(split, task, points, first.get(FLOOR), strongest_echo(first, task))
                )
    return curves


def results_table(curves: Sequence[Curve]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the table that ends a run and opens its report."""
    header = ["task", "split", "items", "before", "after", "95% interval", "echo floor"]
    return header, [
        [
            curve.task,
            curve.split,
            str(curve.after.n),
            f"{curve.before.value:.1f}",
            f"{curve.after.value:.1f}",
            "" if curve.after.low is None else f"{curve.after.low:.1f} to {curve.after.high:.1f}",
            "" if curve.echo_floor is None else f"{curve.echo_floor:.1f}",
        ]
        for curve in by_task(curves)
    ]


def by_task(curves: Sequence[Curve]) -> list[Curve]:
    return sorted(curves, key=lambda curve: PREDICTION_TASKS.index(curve.task))


def caveats(curves: Sequence[Curve], provenance: dict[str, Any]) -> list[str]:
    """What a reader must know before quoting the test scores."""
    benchmark, notes = provenance["benchmark"], []
    tested = next((curve.after.n for curve in curves if curve.split == "test"), None)
    if benchmark["name"] == STAND_IN:
        notes.append("The test split is a generated stand-in, not CRUXEval.")
    elif tested and tested < benchmark["items"]:
        notes.append(
            f"The test split is a seeded subset: {tested} of the {benchmark['items']} items of "
            f"{benchmark['name']}. Set eval.test_items=null for all."
        )
    settings = provenance["settings"]
    for name, other in provenance.get("benchmarks", {}).items():
        if (asked := settings.get("eval.benchmark_items", other["items"])) < other["items"]:
            notes.append(f"{name} is a seeded subset: {asked} of its {other['items']} items.")
    if chooser := settings.get("eval.best_by"):
        notes.append(f"{chooser} chooses the best step, so its score at that step is optimistic.")
    if rate := settings.get("split.leak_rate"):
        notes.append(
            f"Leak experiment: {100 * rate:g}% of the training samples are benchmark functions, so "
            "the test scores are contaminated on purpose."
        )
    if share := settings.get("plant.share"):
        notes.append(
            f"Planted leak: copies of {100 * share:g}% of the tested items were added to the data "
            "before decontamination, so the run is contaminated on purpose. Do not quote its test "
            "scores as the model's."
        )
    if origin := contamination.inherited(provenance):
        notes.append(contamination.warning(origin))
    if settings.get("split.control"):
        notes.append(
            "Control run: it is not decontaminated. It drops as many samples as its "
            "decontam.level removes, but at random."
        )
    elif settings.get("decontam.level") == "none":
        notes.append("The training data is not decontaminated: decontam.level is none.")
    return notes


def floor_caveats(curves: Sequence[Curve]) -> list[str]:
    """A gain that ends at the echo floor may be no more than learning to copy."""
    notes = [
        f"On {curve.task} prediction, the last test score is not clearly above the echo floor, "
        "the score of copying from the question."
        for curve in curves
        if curve.split == "test" and curve.echo_floor and (curve.after.low or 0) <= curve.echo_floor
    ]
    if weak := [c.split for c in curves if c.echo_floor is not None and not c.echo]:
        notes.append(
            f"The echo floor may be too low on {' and '.join(dict.fromkeys(weak))}: an earlier "
            "release tried only one way of copying, and the samples to try the others on are gone."
        )
    return notes


def _step(metric: Metric) -> int:
    return metric.step
