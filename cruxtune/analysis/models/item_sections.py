"""The page's sections on the items: how many a benchmark needs, and which kinds are hard."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from statistics import median

from matplotlib import colormaps

from cruxtune.analysis.models.charts import MOST_SERIES, Series, forest, heat_maps, profiles
from cruxtune.analysis.models.findings import Findings
from cruxtune.analysis.models.groups import GroupScore
from cruxtune.analysis.models.size import RESAMPLES, SIZES
from cruxtune.analysis.page.parts import Block, Cell, Figure, Interval, Section, Table
from cruxtune.core.types import PredictionTask

_RANGES = {"code length": "characters of code", "executed steps": "lines executed"}
_MOST_GROUPS = 16
_FEWEST_ITEMS = 10
"""A heat map shows no intervals, so a smaller group's colour would mislead."""


def task_title(task: PredictionTask) -> str:
    return f"{task.capitalize()} prediction"


def size_section(findings: Findings) -> Section:
    method = (
        f"For each size, {RESAMPLES:,} benchmarks are drawn with replacement from these "
        f"{len(findings.lineup.items):,} items. Noise is the standard deviation of a model's "
        "pass@1, in points: from which items were chosen, and from which answers were sampled. "
        "The differences seen here are taken for the true ones."
    )
    blocks: list[Block] = [method, _size_table(findings)]
    if findings.size.pairs:
        blocks.append(_size_figure(findings))
    header = ["task", "model", "items", "noise", "from items", "from sampling"]
    rows = [
        (n.task, n.model, n.size, n.total, n.from_items, n.from_sampling)
        for n in findings.size.noise
    ]
    each = Table("noise", header, rows, formats=dict.fromkeys(header[3:], ".2f"))
    return Section(
        "How many items it takes", [*blocks, Section("Each model's noise", [each], True)]
    )


def _size_table(findings: Findings) -> Table:
    rows: list[list[Cell]] = []
    for task, size in product(findings.lineup.tasks, SIZES):
        noise = [n for n in findings.size.noise if (n.task, n.size) == (task, size)]
        apart = [p.told_apart for p in findings.size.pairs if (p.task, p.size) == (task, size)]
        parts = zip(*((n.total, n.from_items, n.from_sampling) for n in noise), strict=True)
        rows.append([task, size, *map(_median, parts), sum(apart), len(apart)])
    header = ["task", "items", "noise", "from items", "from sampling", "pairs told apart", "of"]
    caption = (
        "Noise is the median over the models; its parts need several answers to an item. A pair "
        "is told apart when the middle 95% of the drawn benchmarks all put the same model ahead, "
        "with no adjustment for the number of pairs."
    )
    return Table("size", header, rows, caption, dict.fromkeys(header[2:5], ".2f"))


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _size_figure(findings: Findings) -> Figure:
    pairs, panels = findings.size.pairs, dict[str, Series]()
    order = findings.lineup.labels[:MOST_SERIES]
    found = {
        (p.task, p.model, p.other, p.size): Interval(p.difference, p.low, p.high) for p in pairs
    }
    found |= {
        (p.task, p.other, p.model, p.size): Interval(-p.difference, -p.high, -p.low) for p in pairs
    }
    for task in findings.lineup.tasks:
        present = {entry.label for entry in findings.lineup.on(task)}
        if neighbours := list(pairwise(label for label in order if label in present)):
            panels[task_title(task)] = {
                f"{size:,} items": {
                    f"{a}\nminus {b}": found[task, a, b, size] for a, b in neighbours
                }
                for size in SIZES
            }
    data = Table(
        "size-pairs",
        ["task", "model", "other", "items", "lead", "told apart", "power"],
        [
            (
                p.task,
                p.model,
                p.other,
                p.size,
                found[p.task, p.model, p.other, p.size],
                p.told_apart,
                p.power,
            )
            for p in pairs
        ],
    )
    caption = (
        "Each model against the next in the table, on the middle 95% of the benchmarks of each "
        "size. They are told apart where the bar clears 0. The CSV has every pair, with the power "
        "of a test at the 5% level."
    )
    return Figure("size", caption, forest(panels, "lead in pass@1 (points)", zero=True), data)


def groups_section(findings: Findings) -> Section | None:
    if not findings.groups:
        return None
    by_facet = {
        facet: [score for score in findings.groups if score.facet == facet]
        for facet in (*_RANGES, "output type", "method")
    }
    note = f"The items of {findings.benchmark}, in groups whose sizes stand in brackets."
    figures = [_facet_figure(findings, facet, scores) for facet, scores in by_facet.items()]
    return Section("Scores by kind of item", [note, *figures])


def _facet_figure(findings: Findings, facet: str, scores: Sequence[GroupScore]) -> Figure:
    labels, tasks = findings.lineup.labels, findings.lineup.tasks
    sizes = {score.group: score.pass_at_1.n for score in scores}
    data = Table(
        f"by-{facet}",
        ["task", "model", facet, "items", "pass@1"],
        [(s.task, s.model, s.group, s.pass_at_1.n, s.pass_at_1) for s in scores],
    )
    if facet in _RANGES and len(labels) <= MOST_SERIES:
        lines = {
            task_title(task): {
                label: {s.group: s.pass_at_1 for s in scores if (s.task, s.model) == (task, label)}
                for label in labels
            }
            for task in tasks
        }
        ticks = {group: f"{_compact(group)}\n({size:,})" for group, size in sizes.items()}
        caption = f"pass@1 by {facet}, with 95% intervals."
        return Figure(f"by-{facet}", caption, profiles(lines, ticks, _RANGES[facet]), data)
    shown = [group for group, size in sizes.items() if size >= _FEWEST_ITEMS] or list(sizes)
    columns = {group: f"{group} ({sizes[group]:,})" for group in shown[:_MOST_GROUPS]}
    panels = {
        task_title(task): {
            (s.model, columns[s.group]): (s.pass_at_1.value, f"{s.pass_at_1.value:.0f}")
            for s in scores
            if s.task == task and s.group in columns
        }
        for task in tasks
    }
    caption = f"pass@1 by {facet}"
    if len(sizes) > len(columns):
        caption += f", for the {len(columns)} largest of {len(sizes)} groups"
    plot = heat_maps(panels, labels, list(columns.values()), colormaps["Blues"], (0, 100))
    return Figure(
        f"by-{facet}", f"{caption}. The CSV has every group with its interval.", plot, data
    )


def _compact(group: str) -> str:
    return group.replace(" to ", "\N{EN DASH}").replace(" or more", "+")
