"""The section on what a run's data is made of, beside the benchmark."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import COLOURS, add_legend, new_figure
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.data_prep.card import CODE_BIN, PAIR_BIN
from cruxtune.data_prep.coverage import ENOUGH, describe_coverage

Card = Mapping[str, Any]

_SIDES = {"data": COLOURS["train"], "benchmark": COLOURS["test"]}
_TRAITS = {
    "code_lines": "lines",
    "code_chars": "characters of code",
    "arguments": "arguments",
    "output_chars": "characters of output",
    "constructs": "construct",
    "output_types": "output type",
}
_BINS = {"code_lines": 1, "code_chars": CODE_BIN, "arguments": 1, "output_chars": PAIR_BIN}
_MOST_LABELS = {"constructs": 8, "output_types": 8, "methods": 70}
_BULK = 99
"""The percentile where a histogram ends, so that a few long functions do not squash the rest."""


def data_section(folder: RunFolder) -> Section | None:
    if not has_ended(folder.data):
        return None
    card = read_json(folder.data_summary)["card"]
    data, benchmark = card["data"], card["benchmark"]
    blocks: list[Block] = [
        f"{data['samples']:,} samples of {data['functions']:,} functions before decontamination, "
        f"beside the {benchmark['samples']:,} items of {card['benchmark_name']}.",
        _traits(card),
    ]
    if data["methods"] or benchmark["methods"]:
        blocks.append(_methods(card))
    if "coverage" in card:
        blocks += _coverage(card["coverage"])
    if reasons := list(card["reasons"].items()):
        rejected = Table("rejections", ["reason", "count"], reasons, "What the filters left out.")
        blocks.append(Section("Rejections", [rejected], folded=True))
    return Section("Data", blocks)


def _coverage(found: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = [describe_coverage(found)]
    if rows := [[gap["operation"], gap["functions"], gap["in_data"]] for gap in found["missing"]]:
        columns = ["operation", f"functions in {found['name']}", "functions in the data"]
        caption = f"Operations in fewer than {ENOUGH} of {found['surveyed']:,} training functions."
        table = Table("missing-operations", columns, rows, caption)
        blocks.append(Section("Missing operations", [table], folded=True))
    return blocks


def _traits(card: Card) -> Figure:
    plot, panels = new_figure(3, 2, height=4.6)
    for panel, (key, title) in zip(panels, _TRAITS.items(), strict=True):
        if key in _BINS:
            _histogram(panel, card, key)
            panel.set_xlabel(title)
        else:
            _bars(panel, card, key, rotation=35, ha="right", rotation_mode="anchor", fontsize=9)
        panel.set_ylabel(f"% of {_unit(key)}")
    add_legend(plot)
    caption = (
        "Lengths, arguments, constructs and output types. "
        f"A histogram ends where it has shown {_BULK}% of both sets."
    )
    return Figure("data-card", caption, plot, _counts("data-card", card, _TRAITS))


def _methods(card: Card) -> Figure:
    plot, (panel,) = new_figure(height=2.7)
    _bars(panel, card, "methods", rotation=90, fontsize=7.5)
    panel.set_ylabel("% of functions")
    panel.margins(x=0.005)
    add_legend(plot)
    caption = "The share of functions that call each method, the benchmark's commonest first."
    return Figure("data-methods", caption, plot, _counts("data-methods", card, ["methods"]))


def _histogram(panel: Axes, card: Card, key: str) -> None:
    width = _BINS[key]
    sides = [{int(label): n for label, n in _shares(card, side, key).items()} for side in _SIDES]
    end = max(map(_end_of_bulk, sides))
    for index, (side, shares) in enumerate(zip(_SIDES, sides, strict=True)):
        shown = {edge: share for edge, share in shares.items() if edge <= end}
        # A count stands over its number, and a bin between its edges.
        shift = (index - 0.5) * 0.4 * width + (width / 2 if width > 1 else 0)
        places = [edge + shift for edge in shown]
        panel.bar(places, list(shown.values()), 0.4 * width, color=_SIDES[side], label=side)
    panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _end_of_bulk(shares: Mapping[int, float]) -> int:
    edges = sorted(shares)
    totals = zip(edges, accumulate(shares[edge] for edge in edges), strict=True)
    return next((edge for edge, total in totals if total >= _BULK), max(edges, default=0))


def _bars(panel: Axes, card: Card, key: str, **labelling: Any) -> None:
    shares = {side: _shares(card, side, key) for side in _SIDES}
    commonest = (Counter(shares["data"]) + Counter(shares["benchmark"])).most_common()
    labels = [label for label, _ in commonest[: _MOST_LABELS[key]]]
    labels.sort(key=lambda label: -shares["benchmark"].get(label, 0))
    for index, (side, colour) in enumerate(_SIDES.items()):
        places = [place + (index - 0.5) * 0.4 for place in range(len(labels))]
        heights = [shares[side].get(label, 0) for label in labels]
        panel.bar(places, heights, 0.4, color=colour, label=side if labels else None)
    panel.set_xticks(range(len(labels)), labels, **labelling)


def _counts(name: str, card: Card, keys: Iterable[str]) -> Table:
    rows: list[list[Cell]] = []
    for key in keys:
        for side in _SIDES:
            counts, shares = card[side][key], _shares(card, side, key)
            rows += [[key, label, side, counts[label], shares[label]] for label in counts]
    return Table(name, ["trait", "value", "set", "count", "percent"], rows)


def _shares(card: Card, side: str, key: str) -> dict[str, float]:
    return {label: 100 * n / card[side][_unit(key)] for label, n in card[side][key].items()}


def _unit(key: str) -> str:
    return "samples" if key.startswith("output") else "functions"
