"""The sections on a run's curves: accuracy on each split, and the loss."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes

from cruxtune.analysis.curves import Curve, benchmark_curves, by_task
from cruxtune.analysis.intervals import bounds
from cruxtune.analysis.page.parts import Cell, Figure, Interval, Section, Table
from cruxtune.analysis.page.style import COLOURS, GREY, PALETTE, add_legend, draw_curve, new_figure
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.eval_hooks.scoring.echo import ECHOES

_TRAINING = {
    ("train", "loss"): "training loss",
    ("heldout", "loss"): "heldout loss",
    ("train", "reward"): "mean reward",
}
_AXES = {"loss": "loss per token", "reward": "mean reward"}


def accuracy_section(
    curves: Sequence[Curve], metrics: Sequence[Metric], reward_begins: int | None
) -> Section | None:
    others = benchmark_curves(metrics)
    if not (curves or others):
        return None
    meanings = {
        "train": "The train split is samples that the model has seen.",
        "heldout": "The heldout split is unseen functions from the training data's source.",
        "test": "The test split is the benchmark.",
    }
    splits = " ".join(dict.fromkeys(meanings[curve.split] for curve in curves))
    if names := ", ".join(dict.fromkeys(curve.split for curve in others)):
        splits += f" Further benchmarks, each with an echo floor of its own: {names}."
    text = f"{splits} The echo floor is the most that one way of copying the question scores."
    text += "".join(
        f" For the test split's {curve.task}s, that is {ECHOES[curve.task][curve.echo]}."
        for curve in curves
        if curve.split == "test" and curve.echo
    )
    groups = {"accuracy": curves, "benchmarks": others}
    figures = [_curves(name, own, reward_begins) for name, own in groups.items() if own]
    results = _results(by_task([*curves, *others]), metrics)
    return Section("Accuracy", [text.lstrip(), *figures, results])


def training_section(metrics: Sequence[Metric]) -> Section | None:
    curves = {key: [m for m in metrics if (m.split, m.metric) == key] for key in _TRAINING}
    if not (curves := {key: rows for key, rows in curves.items() if rows}):
        return None
    names = list(dict.fromkeys(name for _, name in curves))
    plot, panels = new_figure(len(names), height=2.6)
    for (split, name), rows in curves.items():
        panel, steps = panels[names.index(name)], [m.step for m in rows]
        band = bounds(rows) if split == "heldout" else (None, None)
        look: dict[str, Any] = {} if len(rows) <= 30 else {"marker": ""}
        draw_curve(panel, steps, [m.value for m in rows], *band, label=split, **look)
    for name, panel in zip(names, panels, strict=True):
        panel.set(xlabel="step", ylabel=_AXES[name], ylim=(0, None))
    caption = f"The {' and the '.join(_TRAINING[key] for key in curves)} at each logged step."
    if ("heldout", "loss") in curves:
        add_legend(plot)
        caption += " The heldout loss is taken at each evaluation, with a 95% interval."
    points: list[list[Cell]] = [
        [m.step, m.metric if m.is_of_training else "heldout_loss", m.value]
        for rows in curves.values()
        for m in rows
    ]
    data = Table("loss", ["step", "metric", "value"], points)
    return Section("Training", [Figure("loss", caption, plot, data)])


def _curves(name: str, curves: Sequence[Curve], reward_begins: int | None) -> Figure:
    splits = dict.fromkeys(curve.split for curve in curves)
    # The palette's first three colours stand for the three splits.
    colours = COLOURS if name == "accuracy" else dict(zip(splits, cycle(PALETTE[3:])))
    tasks = list(dict.fromkeys(curve.task for curve in curves))
    plot, panels = new_figure(len(tasks), height=3.6, width=3 + 3 * len(tasks), sharey=True)
    for task, panel in zip(tasks, panels, strict=True):
        for curve in (curve for curve in curves if curve.task == task):
            _draw(panel, curve, colours[curve.split])
        if reward_begins is not None and curves[0].after.step > reward_begins:
            panel.axvline(reward_begins, color=GREY, linestyle="--", lw=1, label="reward begins")
        panel.set(title=f"{task.capitalize()} prediction", xlabel="step")
    panels[0].set(ylabel="pass@1 (%)", ylim=(0, min(max(panels[0].get_ylim()[1], 1), 100)))
    add_legend(plot)
    points: list[list[Cell]] = [
        [curve.task, curve.split, point.step, _interval(point), point.n, curve.echo_floor]
        for curve in curves
        for point in curve.points
    ]
    return Figure(
        name,
        "pass@1 at each evaluated step. Bands are 95% intervals over functions, and a dotted line "
        "is the echo floor of the split in its colour.",
        plot,
        Table(name, ["task", "split", "step", "pass@1", "items", "echo floor"], points),
    )


def _draw(panel: Axes, curve: Curve, colour: str) -> None:
    points = curve.points
    draw_curve(
        panel,
        [point.step for point in points],
        [point.value for point in points],
        *bounds(points),
        label=curve.split,
        colour=colour,
        floor=curve.echo_floor,
        # Or half of a marker at 0 or 100 would be cut off.
        clip_on=False,
    )


def _results(curves: Sequence[Curve], metrics: Sequence[Metric]) -> Table:
    first, last = curves[0].before.step, curves[0].after.step
    steps = dict.fromkeys((first, last))
    columns = [("pass@1", step) for step in steps]
    if any(m.metric == "pass@5" for m in metrics):
        columns.append(("pass@5", last))
    found = {(m.step, m.split, m.task, m.metric): _interval(m) for m in metrics if m.task}
    rows: list[list[Cell]] = [
        [
            curve.task,
            curve.split,
            curve.after.n,
            curve.echo_floor,
            *(found.get((step, curve.split, curve.task, metric)) for metric, step in columns),
        ]
        for curve in curves
    ]
    titles = [f"{metric} at step {step}" for metric, step in columns]
    header = ["task", "split", "items", "echo floor", *titles]
    return Table("results", header, rows, "In percent, with 95% intervals.")


def _interval(metric: Metric) -> Interval:
    return Interval(metric.value, metric.low, metric.high)
