"""The benchmark items that the corpus touches, before and after removal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from cruxtune.analysis.audit.matches import shortened
from cruxtune.analysis.page.parts import Block, Cell, Section, Table, Widget
from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD

Item = Mapping[str, Any]

_OPEN_ITEMS = 10
_MOST_ITEMS = 500
"""On the page. The CSV has all."""


def items_section(summary: Mapping[str, Any]) -> Section:
    text = (
        "An item is touched if a row matches it at any level, or has a minhash similarity of at "
        f"least {LOWEST_THRESHOLD} to it. Those that are still touched after removal come first."
    )
    blocks: list[Block] = [text, _counts(summary)]
    touched = sorted((item for item in summary["items"] if item["before"]), key=_urgency)
    if touched:
        table = _listing(touched, several=len(summary["benchmarks"]) > 1)
        first, rest = table.rows[:_OPEN_ITEMS], table.rows[_OPEN_ITEMS:_MOST_ITEMS]
        blocks.append(replace(table, name="first-touched-items", rows=first) if rest else table)
        if rest:
            more = replace(table, name="more-touched-items", rows=rest, caption="")
            blocks.append(Section(f"{len(rest):,} more", [more], folded=True))
            blocks.append(Widget(Markup(), replace(table, caption=f"All {len(touched):,} items:")))
    return Section("Benchmark items touched", blocks)


def _counts(summary: Mapping[str, Any]) -> Table:
    rows: list[list[Cell]] = []
    for name in summary["benchmarks"]:
        items = [item for item in summary["items"] if item["benchmark"] == name]
        touched = (sum(bool(item[moment]) for item in items) for moment in ("before", "after"))
        rows.append([name, len(items), *touched])
    header = ["benchmark", "items", "touched before removal", "touched after"]
    return Table("touched-by-benchmark", header, rows)


def _listing(items: list[Item], *, several: bool) -> Table:
    rows: list[list[Cell]] = [
        [
            shortened(f"{item['benchmark']}: " * several + item["benchmark_id"]),
            item.get("rows"),
            *_nearest(item["before"]),
            *_nearest(item["after"]),
        ]
        for item in items
    ]
    header = ["item", "rows", "nearest row", "level", "score", "nearest kept", "its level"]
    header.append("its score")
    if "rows" not in items[0]:
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    caption = "Each item's nearest row in the whole corpus, and among the rows that were kept."
    return Table("touched-items", header, rows, caption, {"score": ".2f", "its score": ".2f"})


def _nearest(row: Item | None) -> list[Cell]:
    return [shortened(str(row["id"])), row["level"], float(row["score"])] if row else [None] * 3


def _urgency(item: Item) -> tuple[float, int, int]:
    kept = item["after"]["score"] if item["after"] else -1
    return -kept, -item.get("rows", 0), LEVELS.index(item["before"]["level"])
