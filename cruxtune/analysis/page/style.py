"""The look that all figures share. Importing this imports matplotlib, which takes a second."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
GREY = "#6b6b6b"
COLOURS = {
    "test": PALETTE[0],
    "train": PALETTE[1],
    "heldout": PALETTE[2],
    "input": PALETTE[4],
    "output": PALETTE[5],
}
"""By split and by task."""
MARKERS = {"test": "o", "train": "s", "heldout": "^", "input": "D", "output": "v"}
"""So that curves stay apart in black and white."""
WIDTH_INCHES = 9.0
"""As wide as the page's column."""


def new_figure(
    columns: int = 1,
    rows: int = 1,
    *,
    height: float = 3.2,
    width: float = WIDTH_INCHES,
    **subplots: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `subplots` takes `sharey`, `width_ratios` and such."""
    figure = Figure(figsize=(width, height), layout="constrained")
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(GREY)
        panel.tick_params(color=GREY, labelsize=9)
        panel.grid(axis="y", color="#e8e8e8")
        panel.set_axisbelow(True)
        panel.set_prop_cycle(color=PALETTE)
    return figure, panels


def draw_curve(
    panel: Axes,
    x: Sequence[float],
    values: Sequence[float],
    lows: Sequence[float] | None = None,
    highs: Sequence[float] | None = None,
    *,
    label: str,
    colour: str | None = None,
    floor: float | None = None,
    **line: Any,
) -> None:
    """A curve in its interval band, over its echo floor. A split or task has its own colour."""
    look = {"marker": MARKERS.get(label, "o"), "markersize": 4, "linewidth": 1.6, **line}
    (drawn,) = panel.plot(x, values, label=label, color=colour or COLOURS.get(label), **look)
    shade = drawn.get_color()
    if lows is not None and highs is not None:
        if len(x) > 1:
            panel.fill_between(x, lows, highs, color=shade, alpha=0.14, linewidth=0)
        else:
            panel.vlines(x, lows, highs, color=shade, alpha=0.6)
    if floor is not None:
        draw_floor(panel, floor, shade)
    if all(float(place).is_integer() for place in x) and panel.get_xscale() == "linear":
        steps = [1, 2, 5, 10]
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=steps, integer=True, min_n_ticks=1))


def draw_floor(panel: Axes, floor: float, colour: Any = GREY) -> None:
    """The echo floor as a dotted line. The legend names it once, whatever its colours."""
    panel.axhline(floor, color=colour, linestyle=":", linewidth=1.3)
    panel.plot([], [], ":", color=GREY, label="echo floor")


def draw_row_floors(panel: Axes, floors: Mapping[int, float]) -> None:
    """As `draw_floor`, where scores run across the panel and each row has its own."""
    tops, bottoms = ([row + shift for row in floors] for shift in (-0.5, 0.5))
    panel.vlines(list(floors.values()), tops, bottoms, GREY, ":", lw=1.3, label="echo floor")


def add_legend(figure: Figure, columns: int = 5) -> None:
    """One legend above all panels, with each label once."""
    entries = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if labels := sorted(entries, key=lambda label: label == "echo floor"):
        handles = [entries[label] for label in labels]
        figure.legend(
            handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9
        )
