"""What a run's training did to code writing, beside what it did to CRUXEval."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean
from typing import TYPE_CHECKING

from cruxtune.analysis.curves import Curve, accuracy_curves, read_scores
from cruxtune.analysis.intervals import bounds, with_intervals
from cruxtune.analysis.page.parts import Block, Cell, Figure, Interval, Section, Table
from cruxtune.core.run_folder.layout import SCORED, RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.statistics import Estimate, estimate_gain
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored, item_score
from cruxtune.eval_hooks.tasks.code_writing.availability import by_cause
from cruxtune.io.benchmarks import label_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Transfer:
    """One code-writing benchmark through a run."""

    points: Sequence[Metric]
    """pass@1 at each evaluated step, in order."""
    first: Scored
    last: Scored

    def change(self, *, calibrated: bool = False) -> Estimate:
        """From the first step to the last, in points, paired by task."""
        sides = [side.results(calibrated=calibrated) for side in (self.first, self.last)]
        tasks = list(sides[0])
        before, after = ([item_score(side[task], 1) for task in tasks] for side in sides)
        return estimate_gain(before, after, tasks)


def read_transfers(folder: RunFolder) -> list[Transfer]:
    rows = [
        m for m in read_metrics(folder.metrics) if (m.split, m.metric) == ("transfer", "pass@1")
    ]
    rows, transfers = with_intervals(folder, rows), []
    for source in read_provenance(folder)["settings"].get("eval.code.benchmarks", ()):
        name = label_of(source)
        ends = sorted({m.step for m in rows})
        files = [folder.code_evaluation(step, name) / SCORED for step in ends[:1] + ends[-1:]]
        if files and all(file.exists() for file in files):
            first, last = map(read_scored, files)
            transfers.append(Transfer([m for m in rows if m.label == last.label], first, last))
    return transfers


def transfer_sentence(transfer: Transfer) -> str:
    before, after = transfer.points[0], transfer.points[-1]
    lead = f"{transfer.last.benchmark}, {transfer.last.coverage}: pass@1"
    if before is after:
        return f"{lead} is {after.value:.1f} at step {after.step}."
    change = transfer.change()
    verdict = "a gain" if change.low > 0 else "a loss" if change.high < 0 else "within the noise"
    return (
        f"{lead} went from {before.value:.1f} to {after.value:.1f} by step {after.step}, which "
        f"is {verdict} ({change.value:+.1f} points, {change.low:+.1f} to {change.high:+.1f})."
    )


def section(folder: RunFolder) -> Section | None:
    if not (transfers := read_transfers(folder)):
        return None
    tests = [c for c in accuracy_curves(read_scores(folder)) if c.split == "test"]
    blocks: list[Block] = [
        *map(transfer_sentence, transfers),
        _figure(transfers, tests, read_provenance(folder)["benchmark"]["name"]),
        _changes(transfers),
    ]
    causes: list[list[Cell]] = [
        [t.last.benchmark, cause, len(tasks)]
        for t in transfers
        for cause, tasks in by_cause(t.last.unavailable).items()
    ]
    if causes:
        caption = "Tasks left out at every step, since their canonical solution does not pass here."
        blocks.append(Table("code-unavailable", ["benchmark", "cause", "tasks"], causes, caption))
    return Section("Transfer to code writing", blocks)


def _changes(transfers: Sequence[Transfer]) -> Table:
    rows: list[list[Cell]] = [
        [
            t.last.benchmark,
            "calibrated" if calibrated else "plain",
            len(t.last.results()),
            len(t.last.unavailable),
            *(side.pass_at(1, calibrated=calibrated) for side in (t.first, t.last)),
            t.change(calibrated=calibrated) if len(t.points) > 1 else None,
        ]
        for t in transfers
        for calibrated in (False, True)
        if not calibrated or any(side.plain != side.calibrated for side in (t.first, t.last))
    ]
    header = ["benchmark", "program", "available", "unavailable", "before", "after", "change"]
    caption = "pass@1 in percent. Calibrated scores are listed where they differ from plain ones."
    return Table("code-writing", header, rows, caption, {"change": "+.1f"})


def _figure(transfers: Sequence[Transfer], tests: Sequence[Curve], name: str) -> Figure:
    from cruxtune.analysis.page.style import COLOURS, PALETTE, add_legend, draw_curve, new_figure

    figure, panels = new_figure(2 if tests else 1)
    panels[0].set(xlabel="step", ylabel="pass@1 (%)")
    rows: list[list[Cell]] = []
    lines = [(f"{name} {curve.task}", curve.points, COLOURS[curve.task]) for curve in tests]
    lines += [(t.last.benchmark, tuple(t.points), c) for t, c in zip(transfers, cycle(PALETTE[:4]))]
    for number, (label, points, colour) in enumerate(lines):
        dashes = "--" if number < len(tests) else "-"
        steps, values = [m.step for m in points], [m.value for m in points]
        lows, highs = bounds(points)
        draw_curve(panels[0], steps, values, lows, highs, label=label, colour=colour, ls=dashes)
        rows += ([label, m.step, Interval(m.value, m.low, m.high)] for m in points)
        if tests and number >= len(tests):
            _draw_against(panels[1], points, tests, colour)
    caption = "Code writing by step, with 95% intervals."
    if tests:
        tasks = " and ".join(curve.task for curve in tests)
        panels[1].set(xlabel=f"{name} pass@1 (%), {tasks}", ylabel="code writing pass@1 (%)")
        caption += f" On the right, against {name}'s score (the mean of its tasks) at each step."
    add_legend(figure, columns=3)
    data = Table("transfer", ["benchmark", "step", "pass@1"], rows)
    return Figure("transfer", caption, figure, data)


def _draw_against(
    panel: "Axes", points: Sequence[Metric], tests: Sequence[Curve], colour: str
) -> None:
    x = [fmean(m.value for c in tests for m in c.points if m.step == p.step) for p in points]
    panel.plot(x, [p.value for p in points], marker="o", markersize=4, linewidth=1, color=colour)
    for end in {0, len(points) - 1}:
        place, offset = (x[end], points[end].value), (7 if end else -7, -3)
        label, side = f"step {points[end].step}", "left" if end else "right"
        panel.annotate(label, place, offset, textcoords="offset points", ha=side, fontsize=8)
    panel.margins(0.22, 0.15)
