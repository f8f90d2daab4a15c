"""The kinds of figure that set models side by side. Each has a panel for every task."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from cruxtune.analysis.page.parts import Interval
from cruxtune.analysis.page.style import (
    GREY,
    PALETTE,
    WIDTH_INCHES,
    add_legend,
    draw_row_floors,
    new_figure,
)
from cruxtune.core.statistics import Estimate

Span = Interval | Estimate
Series = Mapping[str, Mapping[str, Span]]
"""By the name in the legend, then by the place on the axis."""
Cells = Mapping[tuple[str, str], tuple[float | None, str]]
"""By row and column, the value that gives the colour, or None for none, and the text."""

MOST_SERIES = 12
_MARKERS = "os^Dv"
_LONGEST_LABEL = 52
_LETTER_INCHES = 0.07


def forest(
    panels: Mapping[str, Series],
    axis: str,
    *,
    zero: bool = False,
    floors: Mapping[str, Mapping[str, float | None]] | None = None,
) -> Figure:
    """A row for each place, with a point and its interval for each series.

    `floors` are echo floors, by panel and place.
    """
    rows = {
        title: list(dict.fromkeys(row for spans in series.values() for row in spans))
        for title, series in panels.items()
    }
    shared = len({tuple(own) for own in rows.values()}) == 1
    depth = max(map(len, panels.values()))
    height = 1.2 + max(map(len, rows.values())) * (0.2 + 0.09 * depth)
    figure, axes = new_figure(len(panels), height=height, sharex=True, sharey=shared)
    for panel, (title, series) in zip(axes, panels.items(), strict=True):
        _draw_spans(panel, rows[title], series, across=True)
        panel.set_yticks(range(len(rows[title])), map(_short, rows[title]))
        panel.set(title=title, xlabel=axis, ylim=(len(rows[title]) - 0.5, -0.5))
        panel.grid(axis="x", color="#e8e8e8")
        panel.grid(visible=False, axis="y")
        if zero:
            panel.axvline(0, color=GREY, linewidth=1)
        own = map((floors or {}).get(title, {}).get, rows[title])
        if known := {row: floor for row, floor in enumerate(own) if floor is not None}:
            draw_row_floors(panel, known)
    if depth > 1 or floors:
        add_legend(figure)
    return figure


def profiles(panels: Mapping[str, Series], places: Mapping[str, str], axis: str) -> Figure:
    """A line for each series along ordered groups, which `places` gives with their tick labels."""
    names = list(dict.fromkeys(name for series in panels.values() for name in series))
    figure, axes = new_figure(len(panels), height=3.5 + 0.06 * len(names), sharey=True)
    for panel, (title, series) in zip(axes, panels.items(), strict=True):
        # Every name in every panel, so that a model keeps its colour where another is missing.
        _draw_spans(panel, list(places), {n: series.get(n, {}) for n in names}, across=False)
        panel.set_xticks(range(len(places)), places.values(), fontsize=8)
        panel.set(title=title, xlabel=axis, ylim=(0, 100))
    axes[0].set_ylabel("pass@1 (%)")
    add_legend(figure, columns=4 if max(map(len, names)) < 24 else 2)
    return figure


def heat_maps(
    panels: Mapping[str, Cells],
    rows: Sequence[str],
    columns: Sequence[str],
    colours: Colormap,
    limits: tuple[float, float],
) -> Figure:
    """Panels stand side by side while the cells have room for their texts, then one above
    another. Where even that is too narrow, a colour bar takes the texts' place."""
    left, below = (_LETTER_INCHES * max(len(_short(n)) for n in side) for side in (rows, columns))
    longest = max(len(text) for cells in panels.values() for _, text in cells.values())
    room = (WIDTH_INCHES - 0.5 - left) / (len(columns) * _LETTER_INCHES * (longest + 1))
    across, down = (len(panels), 1) if room >= len(panels) else (1, len(panels))
    if room < 1:
        panels = {t: {at: (v, "") for at, (v, _) in cells.items()} for t, cells in panels.items()}
    row_height = 0.32 if len(rows) <= MOST_SERIES else 0.2
    figure, axes = new_figure(
        across,
        down,
        height=down * (0.5 + row_height * len(rows)) + 0.3 + 0.7 * below,
        width=min(WIDTH_INCHES, 0.5 + left + across * max(2.2, 0.7 * len(columns))),
        sharex=True,
        sharey=True,
    )
    for panel, (title, cells) in zip(axes, panels.items(), strict=True):
        _draw_cells(panel, cells, rows, columns, colours, limits)
        ticks = map(_short, columns)
        panel.set_xticks(
            range(len(columns)), ticks, rotation=40, ha="right", rotation_mode="anchor"
        )
        panel.set_title(title)
    if room < 1:
        figure.colorbar(axes[0].collections[0], ax=axes, shrink=0.4)
    return figure


def confusions(
    panels: Mapping[str, Sequence[int]], row: str, column: str, colours: Colormap
) -> Figure:
    """Two by two counts of items, given row by row with the solved ones first."""
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    figure, axes = new_figure(across, down, height=2.6 * down, width=3.4 * across)
    figure.set_layout_engine("constrained", wspace=0.1, hspace=0.1)
    sides = ("solved", "failed")
    for panel, (title, counts) in zip(axes, panels.items(), strict=False):
        shares = [count / sum(counts) for count in counts]
        places = [(a, b) for a in sides for b in sides]
        cells = {
            place: (share, f"{count:,}\n{share:.0%}")
            for place, count, share in zip(places, counts, shares, strict=True)
        }
        _draw_cells(panel, cells, sides, sides, colours, (0, 1))
        panel.set_xticks(range(2), sides)
        panel.set(ylabel=row, xlabel=column)
        panel.set_title(_short(title), fontsize=9)
    for spare in axes[len(panels) :]:
        spare.remove()
    return figure


def _draw_spans(panel: Axes, places: Sequence[str], series: Series, *, across: bool) -> None:
    step = (0.7 if across else 0.4) / len(series)
    looks = zip(series.items(), cycle(PALETTE), cycle(_MARKERS))
    for index, ((name, spans), colour, marker) in enumerate(looks):
        shift = step * (index - (len(series) - 1) / 2)
        at = [places.index(place) + shift for place in spans]
        bounds = [(span.value, span.low, span.high) for span in spans.values()]
        values, lows, highs = np.array(bounds, dtype=float).reshape(-1, 3).T
        look: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "markersize": 4,
            "label": _short(name),
        }
        if across:
            panel.hlines(at, lows, highs, color=colour, linewidth=1.4)
            panel.plot(values, at, **look, linestyle="")
        else:
            panel.vlines(at, lows, highs, color=colour, linewidth=0.9, alpha=0.4)
            panel.plot(at, values, **look, linewidth=1.3)


def _draw_cells(
    panel: Axes,
    cells: Cells,
    rows: Sequence[str],
    columns: Sequence[str],
    colours: Colormap,
    limits: tuple[float, float],
) -> None:
    values = np.full((len(rows), len(columns)), np.nan)
    for (row, column), (value, text) in cells.items():
        y, x = rows.index(row), columns.index(column)
        ink = GREY
        if value is not None:
            values[y, x] = value
            red, green, blue, _ = colours((value - limits[0]) / (limits[1] - limits[0]))
            ink = "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"
        if text:
            panel.text(x, y, text, ha="center", va="center", fontsize=8, color=ink, in_layout=False)
    edges = (np.arange(len(side) + 1) - 0.5 for side in (columns, rows))
    low, high = limits
    panel.pcolormesh(*edges, values, cmap=colours, vmin=low, vmax=high, edgecolors="white")
    panel.set_yticks(range(len(rows)), map(_short, rows))
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.grid(visible=False)
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)


def _short(label: str) -> str:
    """Both ends of each long line, since a study's runs may differ at either."""
    half = _LONGEST_LABEL // 2
    return "\n".join(
        line if len(line) <= _LONGEST_LABEL else f"{line[: half - 1]}…{line[-half:]}"
        for line in label.split("\n")
    )
