"""Lay a run's analysis out for its report."""

from collections.abc import Iterator, Mapping
from typing import Any

from cruxtune.analysis.page.parts import Block, Cell, Figure, Interval, Section, Table
from cruxtune.analysis.plateau import figures
from cruxtune.analysis.plateau.analysis import Analysis, analyse_run
from cruxtune.analysis.plateau.failures import KINDS
from cruxtune.analysis.plateau.item_outcomes import ITEM_OUTCOMES
from cruxtune.analysis.plateau.margin import MARGIN
from cruxtune.analysis.plateau.trend import fit_trend
from cruxtune.analysis.plateau.verdict import FEWEST_EVALUATIONS, schedule_caveats
from cruxtune.core.files import write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.types import SPLITS


def plateau_report(
    folder: RunFolder, margin: float = MARGIN, **more: Any
) -> tuple[str, list[Section]]:
    """Write `analysis.json` with `more` in it, and return the finding and its sections."""
    config = read_provenance(folder)["launches"][-1]["config"]
    analysis = analyse_run(folder, margin, config["train"]["schedule"])
    write_json(folder.analysis, analysis.to_json() | more)
    parts = {
        "Plateau": _plateaus(analysis, config),
        "Memorisation and transfer": _gaps(analysis),
        "Learned and forgotten": _outcomes(analysis),
        "Accuracy by kind of item": _groups(analysis),
        "Kinds of failure": _failures(analysis),
    }
    sections = [Section(title, list(blocks)) for title, blocks in parts.items()]
    return analysis.finding, [section for section in sections if section.blocks]


def _plateaus(analysis: Analysis, config: Mapping[str, Any]) -> Iterator[Block]:
    if not analysis.outcomes:
        return
    summary = analysis.summary
    yield Table(
        "plateaus",
        ["task", "split", "verdict", "from step", "ceiling", "why"],
        [
            [task, split, p.label.replace(f" from step {p.step}", ""), p.step, p.ceiling, p.reason]
            for (split, task), p in summary.plateaus.items()
        ],
        f"After a plateau's first step, the fitted curve gains less than {summary.margin:g} points "
        "with 95% confidence. The ceiling is its highest pass@1 by twice the length of this run, "
        "with a 95% interval. Without a plateau, no ceiling is given.",
    )
    yield from schedule_caveats(summary.plateaus.values(), analysis.schedule)
    if config.get("reward", {}).get("steps"):
        yield "One curve is fitted through both the supervised steps and those with a reward."
    trends = {
        part: fit_trend(history)
        for part, history in analysis.histories.items()
        if len(history.steps) >= FEWEST_EVALUATIONS
    }
    if trends:
        rows: list[list[Cell]] = [
            [task, split, step, Interval(middle, low, high)]
            for (split, task), trend in trends.items()
            for step, low, middle, high in zip(trend.evaluated, *trend.band().tolist(), strict=True)
        ]
        yield Figure(
            "fitted-curves",
            "Measured accuracy, and the fitted curves in their 95% bands.",
            figures.trend_figure(analysis, trends),
            Table("fitted-curves", ["task", "split", "step", "fitted"], rows),
        )


def _gaps(analysis: Analysis) -> Iterator[Block]:
    gaps = analysis.summary.gaps
    if not gaps:
        return
    measures = {
        **{f"{split} gain": [own.gains.get(split) for own in gaps.values()] for split in SPLITS},
        "memorisation: train minus heldout": [own.memorisation for own in gaps.values()],
        "failure to transfer: heldout minus test": [own.transfer for own in gaps.values()],
        "whole gap: train minus test": [own.total for own in gaps.values()],
    }
    steps = " and ".join(dict.fromkeys(str(own.step) for own in gaps.values()))
    yield Table(
        "gaps",
        ["points", *gaps],
        [[name, *cells] for name, cells in measures.items() if any(cells)],
        f"Gains in pass@1 from step 0 to step {steps}, with 95% intervals. Train items were "
        "trained on, heldout items are other functions from the same source, and test items are "
        "the benchmark's. A gap is given only if both of its splits were evaluated.",
    )


def _outcomes(analysis: Analysis) -> Iterator[Block]:
    if analysis.outcomes:
        yield Table(
            "fates",
            ["task", "split", *ITEM_OUTCOMES],
            [
                [task, split, *counts.values()]
                for (split, task), counts in analysis.outcomes.items()
            ],
            "Numbers of items. One is solved when at least half of its answers pass. Learned and "
            "forgotten compare the last evaluation with the first. An unsteady item ends as it "
            "began, but changed in between.",
        )


def _groups(analysis: Analysis) -> Iterator[Block]:
    if not analysis.groups:
        return
    lead = next(s for s in reversed(SPLITS) if any(part[0] == s for part in analysis.groups))
    shown = {task: own for (split, task), own in analysis.groups.items() if split == lead}
    rows: list[list[Cell]] = [
        [task, split, g.facet, g.label, g.after.n, g.before, g.after, g.gain]
        for (split, task), own in analysis.groups.items()
        for g in own
    ]
    header = ["task", "split", "facet", "group", "items", "before", "after", "gain"]
    yield Figure(
        "accuracy-by-group",
        f"{lead.capitalize()} accuracy at the first and the last evaluation, with 95% intervals "
        "and numbers of items. Length is in characters, and a step is one executed line. An item "
        f"counts under each method that it calls. The {figures.MOST_GROUPS} commonest methods "
        "and types are drawn; the CSV has all groups and splits.",
        figures.group_figure(lead, shown),
        Table("accuracy-by-group", header, rows),
    )


def _failures(analysis: Analysis) -> Iterator[Block]:
    if not analysis.failures:
        return
    rows: list[list[Cell]] = [
        [task, split, step, *counts.values()]
        for (split, task), by_step in analysis.failures.items()
        for step, counts in by_step.items()
    ]
    yield Figure(
        "failures",
        "Every answer, under the strict rules. An echo gives an argument as the output, or the "
        "output as an argument. A near miss is off by one, by one element, or in its order. A "
        "wrong input has the wrong type if one of its arguments differs in type from the item's.",
        figures.failure_figure(analysis.failures),
        Table("failures", ["task", "split", "step", *KINDS], rows),
    )
