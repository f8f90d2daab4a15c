"""The page of an analysis of models: their scores, their differences and their similarity."""

from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

from matplotlib import colormaps

from cruxtune.analysis.models.charts import Cells, forest, heat_maps
from cruxtune.analysis.models.effect_sections import cot_section, renaming_section
from cruxtune.analysis.models.findings import Findings, describe
from cruxtune.analysis.models.item_sections import groups_section, size_section, task_title
from cruxtune.analysis.models.standings import Lead
from cruxtune.analysis.page.parts import Block, Figure, Interval, Page, Section, Table, p_value
from cruxtune.core.statistics import Estimate
from cruxtune.eval_hooks.scoring.echo import ECHOES


def models_page(findings: Findings) -> Page:
    lineup = findings.lineup
    sections = (
        _scores(findings),
        _differences(findings),
        _correlation(findings),
        cot_section(findings.cot),
        renaming_section(findings.renaming),
        size_section(findings),
        groups_section(findings),
        _sources(findings),
    )
    count = len(lineup.labels)
    return Page(
        title=f"{count} models compared" if count > 1 else lineup.labels[0],
        finding=findings.headline,
        sections=[section for section in sections if section],
        caveats=findings.caveats,
        subtitle=f"{len(lineup.items):,} items, {lineup.rules} rules",
    )


def _scores(findings: Findings) -> Section:
    labels, tasks = findings.lineup.labels, findings.lineup.tasks
    columns: dict[str, dict[str, Estimate]] = {}
    for task in tasks:
        own = [standing for standing in findings.standings if standing.task == task]
        columns[f"{task} pass@1"] = {s.model: s.pass_at_1 for s in own}
        if at_5 := {s.model: s.pass_at_5 for s in own if s.pass_at_5}:
            columns[f"{task} pass@5"] = at_5
    caption = "Percent, with 95% intervals over functions."
    if len(columns) > len(tasks):
        caption += (
            " pass@5 needs 5 sampled answers to every item. It is taken at the model's own "
            "temperature; the CRUXEval paper takes pass@1 at 0.2 and pass@5 at 0.8."
        )
    rows = [[label, *(column.get(label) for column in columns.values())] for label in labels]
    blocks: list[Block] = [Table("scores", ["model", *columns], rows, caption)]
    blocks.append(_floors(findings))
    if len(labels) > 1 or findings.floors:
        floors = {
            task_title(floor.task): dict.fromkeys(labels, floor.pass_at_1.value)
            for floor in findings.floors
        }
        panels = {task_title(task): {"pass@1": columns[f"{task} pass@1"]} for task in tasks}
        advice = "Intervals may overlap where the paired test, below, finds a difference."
        caption = f"pass@1 with its 95% interval. {advice} The CSV has each item's scores."
        figure = forest(panels, "pass@1 (%)", floors=floors)
        blocks.append(Figure("scores", caption, figure, _by_item(findings)))
    return Section("Scores", blocks)


def _floors(findings: Findings) -> str:
    found = [
        f"{floor.pass_at_1.value:.1f}% on {floor.task}s, with {ECHOES[floor.task][floor.echo]}"
        for floor in findings.floors
    ]
    figures = f"is {', and '.join(found)}" if found else "needs the benchmark: give --benchmark"
    return f"The echo floor, the most that one way of copying the question scores, {figures}."


def _by_item(findings: Findings) -> Table:
    entries = findings.lineup.entries
    rows = list(zip(findings.lineup.items, *(entry.scores for entry in entries), strict=True))
    return Table("item-scores", ["id", *(f"{e.label}, {e.task}" for e in entries)], rows)


def _differences(findings: Findings) -> Section | None:
    if not (leads := findings.leads):
        return None
    labels = findings.lineup.labels
    by_task = {t: own for t in findings.lineup.tasks if (own := [x for x in leads if x.task == t])}
    counts = " and ".join(
        f"{sum(lead.significant for lead in own)} of {len(own)} on {task} prediction"
        for task, own in by_task.items()
    )
    reach = max(1.0, *(1.4 * lead.difference for lead in leads))
    panels = {task_title(task): _lead_cells(own) for task, own in by_task.items()}
    table = Table(
        "differences",
        ["task", "model", "other", "lead", "p", "adjusted p", "significant"],
        [
            [
                *(x.task, x.model, x.other, Interval(x.difference, x.low, x.high)),
                *(x.p_value, x.p_adjusted, x.significant),
            ]
            for x in leads
        ],
        "The lead in points of pass@1. Each 95% interval stands alone, and is not adjusted.",
        {"lead": "+.1f", "p": p_value, "adjusted p": p_value},
    )
    figure = Figure(
        "differences",
        "The row's pass@1 minus the column's, in points. A difference that is not significant "
        "has no colour, and its figure stands in brackets.",
        heat_maps(panels, labels, labels, colormaps["RdBu"], (-reach, reach)),
    )
    method = (
        f"Pairs that differ significantly: {counts}. Each pair is tested item by item, by the "
        "two-sided paired test of cruxtune compare. The p-values of a task's pairs "
        "are adjusted together by Benjamini and Hochberg's method, to a false discovery rate of "
        "5%. The test covers the choice of items, not the seed of training."
    )
    return Section("Which models differ", [method, figure, Section("Every pair", [table], True)])


def _lead_cells(leads: Sequence[Lead]) -> Cells:
    return {
        place: (points, f"{points:+.1f}") if lead.significant else (None, f"({points:+.1f})")
        for lead in leads
        for place, points in (
            ((lead.model, lead.other), lead.difference),
            ((lead.other, lead.model), 0.0 - lead.difference),
        )
    }


def _correlation(findings: Findings) -> Section | None:
    found, labels = findings.correlations, findings.lineup.labels
    blocks: list[Block] = []
    if pairs := found.between_models:
        panels = {
            task_title(task): {
                place: (pair.r, "" if pair.r is None else f"{pair.r:.2f}")
                for pair in pairs
                if pair.task == task
                for place in ((pair.model, pair.other), (pair.other, pair.model))
            }
            for task in dict.fromkeys(pair.task for pair in pairs)
        }
        rows = [(pair.task, pair.model, pair.other, pair.r) for pair in pairs]
        caption = (
            "Pearson's r between two models' pass@1 over the items. Near 1, they pass and fail "
            "the same ones. A model that scores the same on every item has none."
        )
        plot = heat_maps(panels, labels, labels, colormaps["RdBu"], (-1, 1))
        data = Table("correlation", ["task", "model", "other", "r"], rows)
        blocks.append(Figure("correlation", caption, plot, data))
    if found.between_tasks:
        caption = "Pearson's r between each model's input and output pass@1, over the items."
        if (overall := found.between_tasks_over_models) is not None:
            caption += f" Over the {len(found.between_tasks)} models' totals, it is {overall:.3f}."
        own = [(x.model, x.r) for x in found.between_tasks]
        header = ["model", "r between tasks"]
        blocks.append(Table("correlation-of-tasks", header, own, caption, {header[1]: ".2f"}))
    return Section("Correlation", blocks) if blocks else None


def _sources(findings: Findings) -> Section:
    records = [describe(entry) for entry in (*findings.lineup.entries, *findings.lineup.renamed)]
    # The page is passed around, and where the files lie is no part of the result.
    files = [Path(record["file"]).absolute() for record in records]
    common = Path(commonpath([file.parent for file in files]))
    for record, file in zip(records, files, strict=True):
        record["file"] = file.relative_to(common).as_posix()
    header = [key for key in records[0] if any(record[key] is not None for record in records)]
    table = Table(
        "sources",
        header,
        [[record[key] for key in header] for record in records],
        "A blank is not on record. Samples are the fewest answers to any item.",
        {key: "g" for key in ("temperature", "top_p") if key in header},
    )
    return Section("What was compared", [table])
