"""The figures of a run's analysis. Importing this imports matplotlib."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cruxtune.analysis.page.style import COLOURS, GREY, MARKERS, add_legend, new_figure
from cruxtune.analysis.plateau.analysis import Analysis, Group
from cruxtune.analysis.plateau.failures import KINDS, Kind
from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.plateau.trend import Trend
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, PredictionTask, Split

MOST_GROUPS = 8
"""Of one facet. The tables have them all."""

# Paul Tol's muted colours, which stay apart for colour-blind readers.
_KIND_COLOURS: Mapping[Kind, str] = {
    "passed": "#e4e4e4",
    "near miss": "#88CCEE",
    "wrong value": "#332288",
    "wrong type": "#44AA99",
    "echoed": "#DDCC77",
    "wrong argument count": "#117733",
    "raised": "#CC6677",
    "timed out": "#882255",
    "broke the rules": "#AA4499",
    "no answer": "#999933",
    "cut off": "#222222",
}


def trend_figure(analysis: Analysis, trends: Mapping[Part, Trend]) -> Figure:
    tasks = [task for task in PREDICTION_TASKS if any(part[1] == task for part in trends)]
    figure, panels = new_figure(len(tasks), height=3.4, sharey=True)
    for (split, task), trend in trends.items():
        panel, colour = panels[tasks.index(task)], COLOURS[split]
        history, plateau = analysis.histories[split, task], analysis.summary.plateaus[split, task]
        low, middle, high = trend.band()
        means = history.scores.mean(axis=0)
        panel.plot(history.steps, means, MARKERS[split], color=colour, markersize=4, label=split)
        panel.plot(trend.evaluated, middle, color=colour, linewidth=1.3)
        panel.fill_between(trend.evaluated, low, high, color=colour, alpha=0.14, linewidth=0)
        if plateau.step is not None and plateau.ceiling:
            place = plateau.step, middle[trend.evaluated.index(plateau.step)]
            panel.plot(*place, "o", color=colour, markersize=12, markerfacecolor="none")
            panel.hlines(plateau.ceiling.value, plateau.step, history.steps[-1], colour, "--", lw=1)
        panel.set(title=f"{task.capitalize()} prediction", xlabel="step")
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    if any(analysis.summary.plateaus[part].ceiling for part in trends):
        panels[-1].plot([], [], "o", color=GREY, markersize=10, mfc="none", label="plateau begins")
        panels[-1].plot([], [], "--", color=GREY, linewidth=1, label="ceiling")
    panels[0].set_ylabel("pass@1 (%)")
    add_legend(figure)
    return figure


def group_figure(split: Split, groups: Mapping[PredictionTask, Sequence[Group]]) -> Figure:
    facets = list(dict.fromkeys(group.facet for own in groups.values() for group in own))
    figure, panels = new_figure(len(facets), len(groups), height=0.6 + 2.2 * len(groups))
    for row, (task, own) in enumerate(groups.items()):
        for column, facet in enumerate(facets):
            panel = panels[row * len(facets) + column]
            shown = [group for group in own if group.facet == facet][:MOST_GROUPS]
            _draw_intervals(panel, [group.before for group in shown], -0.15, "before", GREY)
            _draw_intervals(panel, [group.after for group in shown], 0.15, "after", COLOURS[split])
            labels = [f"{group.label} ({group.after.n})" for group in shown]
            panel.set_yticks(range(len(shown)), labels, fontsize=8)
            panel.set(xlim=(-3, 103), ylim=(len(shown) - 0.5, -0.5), xticks=(0, 50, 100))
            panel.set_xlabel(f"{task} pass@1 (%)", fontsize=9)
            panel.grid(axis="y", visible=False)
            panel.grid(axis="x", color="#e8e8e8")
            if row == 0:
                panel.set_title(facet.capitalize(), fontsize=10)
    add_legend(figure)
    return figure


def failure_figure(failures: Mapping[Part, Mapping[int, Mapping[Kind, int]]]) -> Figure:
    splits = [split for split in SPLITS if any(part[0] == split for part in failures)]
    tasks = [task for task in PREDICTION_TASKS if any(part[1] == task for part in failures)]
    figure, panels = new_figure(len(splits), len(tasks), height=0.9 + 2 * len(tasks), sharey=True)
    tables = [counts for steps in failures.values() for counts in steps.values()]
    kinds = [kind for kind in KINDS if any(counts[kind] for counts in tables)]
    for (split, task), by_step in failures.items():
        panel = panels[tasks.index(task) * len(splits) + splits.index(split)]
        counts = np.array([[found[kind] for found in by_step.values()] for kind in kinds])
        shares, steps = 100 * counts / counts.sum(axis=0), list(by_step)
        if len(steps) == 1:  # An area needs a width.
            shares, steps = shares.repeat(2, axis=1), [steps[0], steps[0] + 1]
        panel.stackplot(steps, shares, labels=kinds, colors=[_KIND_COLOURS[k] for k in kinds])
        panel.set(xlim=(steps[0], steps[-1]), ylim=(0, 100))
        panel.set_title(f"{task.capitalize()}, {split}", fontsize=10)
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    for panel in panels[:: len(splits)]:
        panel.set_ylabel("% of answers")
    for panel in panels[-len(splits) :]:
        panel.set_xlabel("step")
    add_legend(figure, columns=6)
    return figure


def _draw_intervals(
    panel: Axes, estimates: Sequence[Estimate], offset: float, label: str, colour: str
) -> None:
    places = np.arange(len(estimates)) + offset
    panel.hlines(places, [e.low for e in estimates], [e.high for e in estimates], colour, lw=1)
    face = "white" if colour == GREY else colour
    panel.plot([e.value for e in estimates], places, "o", color=colour, mfc=face, ms=4, label=label)
