"""The run report's section on traces: how far they stay true, and how they go wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cruxtune.analysis.intervals import bounds, with_intervals
from cruxtune.analysis.page.parts import Block, Code, Figure, Interval, Section, Table
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import TRACES, RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, PredictionTask, Split
from cruxtune.formats.lookup import DEFAULT_FORMAT, example_format, trained_format
from cruxtune.formats.trace.fidelity import MISTAKES
from cruxtune.formats.trace.metrics import CAPPED, EXACT, LABELS, PROGRESS

_Curves = Mapping[tuple[Split, PredictionTask], Sequence[Metric]]
_SHOWN_PER_MISTAKE = 2


def section(folder: RunFolder) -> Section | None:
    rows = [metric for metric in read_metrics(folder.metrics) if metric.metric in LABELS]
    metrics = with_intervals(folder, rows)
    if not metrics:
        return None
    step = metrics[-1].step
    last = {(m.split, m.task, m.metric): m for m in metrics if m.step == step}
    parts = [(s, t) for t in PREDICTION_TASKS for s in SPLITS if (s, t, PROGRESS) in last]
    curves = {
        part: [m for m in metrics if (m.split, m.task, m.metric) == (*part, PROGRESS)]
        for part in parts
    }
    table = Table(
        "trace-mistakes",
        ["", *(f"{task}, {split}" for split, task in parts)],
        [
            [label, *(_interval(last[*part, name]) for part in parts)]
            for name, label in LABELS.items()
            if name in (PROGRESS, EXACT) or any(m.value for m in last.values() if m.metric == name)
        ],
        f"Step {step:,}, in percent. All rows but the first are shares of the replies.",
    )
    blocks: list[Block] = [
        "Each trace that the model wrote is followed along the true one up to its first wrong "
        "step. For input prediction that is the true trace of the input that the model proposed.",
        *_training(folder),
        _figure(curves),
        table,
        Section("First mistakes", [_examples(folder, step, parts)], folded=True),
    ]
    return Section("Traces", blocks)


def caveats(folder: RunFolder) -> list[str]:
    """What a reader must know before comparing this run's scores with each other or another's."""
    if not (metrics := read_metrics(folder.metrics)):
        return []
    config = load_config(folder.config)
    return [*_formats_differ(config), *_dropped(config, folder), *_cut_off(metrics)]


def _formats_differ(config: Config) -> Iterator[str]:
    trained, bare = trained_format(config.train).title, example_format(DEFAULT_FORMAT).title
    if config.eval.prompt not in ("auto", config.train.prompt):
        asked = example_format(config.eval.prompt).title
        yield f"The model trains on {trained}, but is asked for {asked}."
    elif config.model.from_scratch:
        return  # Random weights score nothing at step 0, whatever they are asked for.
    elif trained != bare and config.eval.prompt == "auto":
        yield (
            f"Step 0 is asked for {bare}, since the untrained model has never seen {trained}. "
            f"Later steps are asked for {trained}."
        )
    elif trained != bare:
        yield (
            f"Step 0 is asked for {trained} too. If the model had never seen any, its gain since "
            "then includes learning the format."
        )


def _dropped(config: Config, folder: RunFolder) -> Iterator[str]:
    summary = _training_summary(folder)
    if leaks := summary.get("dropped_leaks"):
        yield (
            f"{leaks:,} of the planted or leaked samples were too long or could not be traced, so "
            "the model never saw them and the effect of the leak is understated. Raise "
            "train.max_length or train.trace_tokens."
        )
    if "traces" not in summary:
        return
    wanted = summary["samples"] * len(config.train.formats)
    texts = [name for name, entry in config.data.mix.items() if entry.source == "text"]
    replay = sum(summary["sources"][name]["examples"] for name in texts)
    if dropped := wanted - (summary["examples"] - replay):
        yield (
            f"{dropped:,} of {wanted:,} training examples were dropped, for a trace that was too "
            "long or could not be made. The train split has none of their kind, while the heldout "
            "and test splits keep theirs."
        )


def _cut_off(metrics: Sequence[Metric]) -> Iterator[str]:
    cut = [m for m in metrics if m.metric == CAPPED]
    if worst := max((m.value for m in cut if m.step == cut[-1].step), default=0):
        yield (
            f"At step {cut[-1].step:,}, up to {worst:.1f}% of a split's traces ran out of tokens, "
            "which can cost them their answer. A higher eval.max_new_tokens helps only those that "
            "were right so far."
        )


def _training_summary(folder: RunFolder) -> dict[str, Any]:
    path = folder.train_summary
    return read_json(path) if path.exists() else {}


def _training(folder: RunFolder) -> Iterator[str]:
    if counts := _training_summary(folder).get("traces"):
        yield (
            f"Of {sum(counts.values()):,} training samples, {counts['whole']:,} have their whole "
            f"trace and {counts['shortened']:,} have loops shortened. {counts['over_budget']:,} "
            f"were dropped as over train.trace_tokens, and {counts['untraceable']:,} as "
            "untraceable."
        )


def _figure(curves: _Curves) -> Figure:
    from cruxtune.analysis.page.style import add_legend, draw_curve, new_figure

    tasks = list(dict.fromkeys(task for _, task in curves))
    figure, panels = new_figure(len(tasks), sharey=True)
    for (split, task), points in curves.items():
        panel = panels[tasks.index(task)]
        lows, highs = bounds(points)
        steps, values = [m.step for m in points], [m.value for m in points]
        draw_curve(panel, steps, values, lows, highs, label=split)
        panel.set(title=f"{task} prediction", xlabel="step", ylim=(0, 100))
    panels[0].set_ylabel("% of the true trace")
    add_legend(figure)
    data = Table(
        "trace-progress",
        ["task", "split", "step", PROGRESS],
        [[m.task, m.split, m.step, _interval(m)] for points in curves.values() for m in points],
    )
    caption = "The share of the true trace that comes before the first mistake, with 95% intervals."
    return Figure("trace-progress", caption, figure, data)


def _examples(folder: RunFolder, step: int, parts: Sequence[tuple[Split, PredictionTask]]) -> Table:
    found = defaultdict(list)
    for split, task in reversed(parts):  # Unseen functions first.
        path = folder.evaluation(step, split, task) / TRACES
        for item, (first, *_) in (read_json(path)["replies"] if path.exists() else {}).items():
            lines = [Code(first[side][:200]) for side in ("wrote", "expected")]
            found[first["mistake"]].append([task, split, item, *lines])
    return Table(
        "trace-examples",
        ["mistake", "task", "split", "item", "wrote", "true step"],
        [[kind, *row] for kind in MISTAKES for row in found[kind][:_SHOWN_PER_MISTAKE]],
        f"Up to {_SHOWN_PER_MISTAKE} of each kind. {TRACES}, beside each scored.json, has all.",
    )


def _interval(metric: Metric) -> Interval:
    return Interval(metric.value, metric.low, metric.high)
