"""The report's figures, as SVG."""

import io
from collections.abc import Mapping, Sequence
from itertools import pairwise

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cruxtune.analysis.curves import Curve
from cruxtune.core.metrics import Metric
from cruxtune.core.types import TASKS

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = {"train": "#E69F00", "heldout": "#009E73", "test": "#0072B2"}
DATA, BENCHMARK = COLOURS["train"], COLOURS["test"]
WIDTH_INCHES = 9.5

Counts = Mapping[str, int]


def accuracy_figure(curves: Sequence[Curve]) -> str:
    figure, panels = _figure(3.6, columns=len(TASKS))
    for task, panel in zip(TASKS, panels, strict=True):
        for curve in (curve for curve in curves if curve.task == task):
            steps, colour = [point.step for point in curve.points], COLOURS[curve.split]
            values = [point.value for point in curve.points]
            lows = [point.low or 0.0 for point in curve.points]
            highs = [point.high or 0.0 for point in curve.points]
            panel.plot(steps, values, "o-", color=colour, markersize=4, label=curve.split)
            panel.fill_between(steps, lows, highs, color=colour, alpha=0.12, linewidth=0)
            if curve.echo_floor is not None:
                panel.axhline(curve.echo_floor, color=colour, linestyle=":", linewidth=1.2)
        panel.set(title=f"{task.capitalize()} prediction", xlabel="step")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    top = max(panel.get_ylim()[1] for panel in panels)
    for panel in panels:
        panel.set_ylim(0, min(max(top, 1), 100))
    panels[0].set_ylabel("pass@1 (%)")
    panels[0].plot([], [], ":", color="grey", label="echo floor")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return _svg(figure, "accuracy")


def loss_figure(losses: Sequence[Metric]) -> str:
    figure, (panel,) = _figure(2.2)
    panel.plot([m.step for m in losses], [m.value for m in losses], color=COLOURS["train"])
    panel.set(xlabel="step", ylabel="training loss", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _svg(figure, "loss")


def shares_figure(
    name: str, panels: Mapping[str, tuple[Counts, Counts]], totals: tuple[int, int]
) -> str:
    """Bars of our data's shares beside the benchmark's, one panel for each pair of counts."""
    figure, axes = _figure(2.7, columns=len(panels))
    for panel, (title, sides) in zip(axes, panels.items(), strict=True):
        labels = list({**sides[0], **sides[1]})
        numeric = all(label.isdigit() for label in labels)
        if numeric:
            labels.sort(key=int)
        places = [int(label) for label in labels] if numeric else list(range(len(labels)))
        width = 0.4 * min((b - a for a, b in pairwise(places)), default=1)
        series = zip(sides, totals, ("data", "benchmark"), (DATA, BENCHMARK), strict=True)
        for index, (counts, total, label, colour) in enumerate(series):
            heights = [100 * counts.get(key, 0) / max(total, 1) for key in labels]
            offsets = [place + (index - 0.5) * width for place in places]
            panel.bar(offsets, heights, width, color=colour, label=label)
        if numeric:
            panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        else:
            panel.set_xticks(places, labels, rotation=90, fontsize=8, parse_math=False)
        panel.set_title(title, fontsize=10)
    axes[0].set_ylabel(f"% of {name}")
    axes[-1].legend(frameon=False, fontsize=8)
    return _svg(figure, "".join(panels))


def _figure(height: float, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    panels = [figure.add_subplot(1, columns, index + 1) for index in range(columns)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", color="#e6e6e6")
        panel.set_axisbelow(True)
    return figure, panels


def _svg(figure: Figure, name: str) -> str:
    text = io.StringIO()
    # A fixed salt and no date make the same run give the same page.
    with rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        unlabelled = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=unlabelled)
    return text.getvalue()[text.getvalue().index("<svg") :]
