"""The section that every study has: its arms' ranking, their seeds, and their curves."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product
from math import isfinite
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from cruxtune.analysis.models.charts import forest
from cruxtune.analysis.page.parts import Block, Cell, Figure, Interval, Section, Table
from cruxtune.analysis.page.style import (
    GREY,
    PALETTE,
    add_legend,
    draw_curve,
    draw_floor,
    new_figure,
)
from cruxtune.analysis.studies.arms import Arm, group
from cruxtune.analysis.studies.ranking import Ranking
from cruxtune.analysis.studies.winner import export_note, ranking_table
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.types import PREDICTION_TASKS, SPLITS, PredictionTask, Split

_MARKERS = "os^DvPX"
_MOST_MARKED = 20
"""A curve with more points than this is drawn as a bare line."""
_LOG_RANGE = 10
"""Losses that span a greater factor get a log scale."""

_BySeed = Mapping[int, Sequence[float]]
"""At each step, each seed's value."""


@dataclass(frozen=True)
class _Panel:
    title: str
    curves: Sequence[_BySeed]
    """One for each arm, which is empty if the arm did not measure it."""
    floor: float | None = None


def sweep_section(ranking: Ranking, opening: Sequence[str]) -> Section:
    ranked = [standing.arm for standings in ranking.groups for standing in standings]
    arms = [*ranked, *(arm for arm in ranking.arms if not any(arm is other for other in ranked))]
    blocks: list[Block] = [*opening]
    if table := ranking_table(ranking):
        blocks += [table, *export_note(ranking)]
    if any(len(arm.seeds) > 1 for arm in ranked):
        blocks.append(_seeds_figure(ranking))
    blocks += _curve_figures(arms, ranking.benchmarks)
    return Section("Which arm is best?" if len(arms) > 1 else "Curves", blocks)


def _seeds_figure(ranking: Ranking) -> Figure:
    standings = [standing for alike in ranking.groups for standing in alike]
    # Runs on other weights can have one name, and still need a row each.
    labels = [standing.arm.label for standing in standings]
    labels = [label + " " * labels[:row].count(label) for row, label in enumerate(labels)]
    means = dict(zip(labels, (standing.heldout for standing in standings), strict=True))
    plot = forest({"": {"mean, with its 95% interval": means}}, "heldout pass@1 (%)")
    seeds = [(row, *one) for row, s in enumerate(standings) for one in s.by_seed.items()]
    places, _, scores = zip(*seeds, strict=True)
    plot.axes[0].plot(scores, places, "|", color="black", markersize=9, label="one seed")
    plot.set_figheight(plot.get_figheight() + 0.3)
    add_legend(plot)
    rows: list[list[Cell]] = [[standings[row].arm.label, *one] for row, *one in seeds]
    caption = (
        "Heldout accuracy at the last step. To tell two arms apart, go by their difference in the "
        "table, which is paired by item, and not by whether these intervals overlap."
    )
    return Figure("ranking", caption, plot, Table("seeds", ["arm", "seed", "heldout pass@1"], rows))


def _curve_figures(arms: Sequence[Arm], benchmarks: Sequence[str]) -> Iterator[Figure]:
    for name, splits in (("sweep-accuracy", SPLITS), ("sweep-benchmarks", benchmarks)):
        parts = [
            part
            for part in product(splits, PREDICTION_TASKS)
            if any(arm.history(*part) for arm in arms)
        ]
        across = [*dict.fromkeys(split for split, _ in parts)]
        down = [task for task in PREDICTION_TASKS if any(task == own for _, own in parts)]
        if panels := [_accuracy(arms, split, task) for task, split in product(down, across)]:
            yield _figure(name, "pass@1 (%)", arms, panels, len(across))
    logged: tuple[Split, ...] = ("train", "heldout")
    losses = [_Panel(f"{split} loss", [_loss(arm, split) for arm in arms]) for split in logged]
    if losses := [panel for panel in losses if max(map(len, panel.curves)) > 2]:
        figure = _figure("sweep-loss", "loss", arms, losses, len(losses))
        values = [min(own) for panel in losses for curve in panel.curves for own in curve.values()]
        # The first steps' fall would hide how the arms differ at the end.
        if 0 < _LOG_RANGE * min(values) < max(values):
            figure.plot.axes[0].set(yscale="log", ylabel="loss (log scale)")
            figure.plot.axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        yield figure


def _accuracy(arms: Sequence[Arm], split: str, task: PredictionTask) -> _Panel:
    histories = [arm.history(split, task) for arm in arms]
    curves = [
        {step: [fmean(run.at(step)) for run in own.runs] for step in own.steps} if own else {}
        for own in histories
    ]
    floors = {arm.floor((split, task)) for arm in compress(arms, histories)}
    return _Panel(f"{split}, {task} prediction", curves, floors.pop() if len(floors) == 1 else None)


def _loss(arm: Arm, split: Split) -> _BySeed:
    """At the steps that all its seeds have logged."""
    runs = [same[0] for same in group(arm.members, lambda member: member.config.seed)]
    found = defaultdict(list)
    for row in (row for run in runs for row in read_metrics(run.folder.metrics)):
        if (row.split, row.task, row.metric) == (split, None, "loss") and isfinite(row.value):
            found[row.step].append(row.value)
    return {step: own for step, own in found.items() if len(own) == len(runs)}


def _figure(
    name: str, measure: str, arms: Sequence[Arm], panels: Sequence[_Panel], columns: int
) -> Figure:
    down = len(panels) // columns
    across = 2 if max(len(arm.label) for arm in arms) > 30 else 3
    legend = 0.22 * -(-(min(len(arms), len(PALETTE)) + 1) // across)
    plot, axes = new_figure(columns, down, height=0.4 + legend + 2.5 * down, sharey="row")
    rows: list[list[Cell]] = []
    for place, panel in zip(axes, panels, strict=True):
        for rank, (arm, curve) in enumerate(zip(arms, panel.curves, strict=True)):
            spans = {step: Interval(fmean(own), min(own), max(own)) for step, own in curve.items()}
            rows += ([arm.label, panel.title, *at] for at in spans.items())
            if curve:
                _draw(place, curve, rank, arm.label)
        if panel.floor is not None:
            draw_floor(place, panel.floor)
        place.set(title=panel.title, xlabel="step")
    for place in axes[::columns]:
        place.set_ylabel(measure)
    add_legend(plot, columns=across)
    caption = f"Each arm's {measure.removesuffix(' (%)')} during training."
    if any(len(arm.seeds) > 1 for arm in arms):
        caption += " A line is the mean over seeds, and its band spans the lowest and highest seed."
    if len(arms) > len(PALETTE):
        caption += f" The first {len(PALETTE)} arms have a colour, and the others are grey."
    return Figure(name, caption, plot, Table(name, ["arm", "curve", "step", measure], rows))


def _draw(panel: Axes, curve: _BySeed, rank: int, label: str) -> None:
    means, lows, highs = ([of(own) for own in curve.values()] for of in (fmean, min, max))
    if rank >= len(PALETTE):
        panel.plot(list(curve), means, color=GREY, linewidth=0.7, alpha=0.5, zorder=1)
        return
    look: dict[str, Any] = {
        "marker": _MARKERS[rank] if len(curve) <= _MOST_MARKED else "",
        "zorder": 20 - rank,
    }
    draw_curve(panel, list(curve), means, lows, highs, label=label, colour=PALETTE[rank], **look)
