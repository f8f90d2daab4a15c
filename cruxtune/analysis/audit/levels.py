"""What each level and each threshold removes, as a figure and as tables."""

from collections.abc import Mapping
from typing import Any

from matplotlib.ticker import FuncFormatter, MaxNLocator

from cruxtune.analysis.page.parts import Cell, Figure, Section, Table
from cruxtune.analysis.page.style import PALETTE, new_figure
from cruxtune.core.config.decontam import LEVELS

Summary = Mapping[str, Any]

REMOVES = {
    "pair": "a benchmark function with its input",
    "function": "a benchmark function's text",
    "ngram": "10 consecutive words of a benchmark function",
    "canonical": "the same code under other names and style",
    "minhash": "similar code",
    "behaviour": "code that gives the same results",
}
_PALE = "#b9c4cc"


def levels_section(summary: Summary) -> Section:
    return Section("What each level removes", [_table(summary), _figure(summary)])


def removed_rows(summary: Summary) -> dict[str, int]:
    """For each level that was scanned, from weak to strict."""
    return {level: found["rows"] for level in LEVELS[1:] if (found := summary["levels"][level])}


def matched_items(summary: Summary, level: str) -> int | None:
    """How many items have a match up to `level`. Older folders do not say."""
    if not all("level" in item for item in summary["items"]):
        return None
    return sum(item["level"] in LEVELS[: LEVELS.index(level) + 1] for item in summary["items"])


def share(rows: int, summary: Summary) -> float:
    return 100 * rows / max(int(summary["rows"]), 1)


def _table(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    weaker = 0
    for level, count in removed_rows(summary).items():
        name = f"{level} (applied)" if level == summary["level"] else level
        items = matched_items(summary, level)
        rows.append([name, REMOVES[level], count, share(count, summary), count - weaker, items])
        weaker = count
    header = ["level", "removes a row that has", "rows", "% of all", "added", "items matched"]
    width = len(header) - (rows[0][-1] is None)
    caption = "Each level removes all that the one above it does, and the rows under added."
    shown = [row[:width] for row in rows]
    return Table("removed-by-level", header[:width], shown, caption, {"% of all": ".3g"})


def _figure(summary: Summary) -> Figure:
    plot, (bars, curve) = new_figure(2, height=2.7)
    removed = removed_rows(summary)
    colours = [PALETTE[0] if level == summary["level"] else _PALE for level in removed]
    drawn = bars.barh(list(removed), list(removed.values()), color=colours, height=0.65)
    bars.bar_label(drawn, [f"{count:,}" for count in removed.values()], padding=3, fontsize=9)
    bars.set(xlabel="rows removed", xlim=(0, 1.18 * max(*removed.values(), 1)))
    bars.invert_yaxis()
    bars.grid(visible=False)
    sweep = {point["threshold"]: point["rows"] for point in summary["sweep"]}
    curve.plot(list(sweep), list(sweep.values()), color="#7d8a94", marker="o", markersize=3.5)
    curve.plot(summary["threshold"], removed["minhash"], "o", color=PALETTE[0], markersize=8)
    curve.set(xlabel="minhash threshold", ylabel="rows removed")
    curve.set_ylim(0, 1.1 * max(*sweep.values(), 1))
    for axis in (bars.xaxis, curve.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    data = Table(
        "removed-by-threshold",
        ["threshold", "rows", "% of all"],
        [[threshold, count, share(count, summary)] for threshold, count in sweep.items()],
    )
    caption = "Rows removed at each level, and by minhash at each threshold. Blue is the one used."
    return Figure("removed", caption, plot, data)
