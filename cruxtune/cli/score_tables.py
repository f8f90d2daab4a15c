"""Print the results of `score` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cruxtune.cli.tables import print_table
from cruxtune.core.errors import name_ids
from cruxtune.core.run_folder.layout import EvalFolder

if TYPE_CHECKING:
    from cruxtune.eval_hooks.scoring.verdicts import Scored


def print_scores(scored: "Scored") -> None:
    """A row for each rule set, with the chosen one first."""
    from cruxtune.eval_hooks.scoring.verdicts import CALIBRATED
    from cruxtune.eval_hooks.tasks.protocol import task_class

    task, calibrated = task_class(scored.task), CALIBRATED in scored.verdicts
    partial = calibrated or scored.unavailable
    items = scored.coverage if partial else f"{len(scored.generations):,} items"
    total = sum(scored.kinds().values())
    print(
        f"{scored.benchmark}, {task.title}: {items}, {total:,} generations; percent [95% interval]"
    )
    shown = [k for k in scored.reported_k if any(scored.pass_at(k, r) for r in scored.verdicts)]
    rows = []
    for rules in sorted(scored.verdicts, key=lambda rules: rules != scored.rules):
        # The leaderboard's pass@5 of too few samples is shown only to those who asked for it.
        estimates = scored.estimates(rules)
        figures = (
            scored.pass_at(k) if rules == scored.rules else estimates.get(f"pass@{k}")
            for k in shown
        )
        cells = [f"{e.value:.2f} [{e.low:.1f}, {e.high:.1f}]" if e else "-" for e in figures]
        name = "plain" if calibrated and rules == "strict" else rules
        rows.append([name, *cells, *scored.kinds(rules).values()])
    corner = "program" if calibrated else "rules"
    print_table([corner, *(f"pass@{k}" for k in shown), *scored.kinds()], rows)
    for remark in task.remarks(scored):
        print(remark)
    if scored.faulty_items:
        print(f"These figures count items that are at fault: {name_ids(scored.faulty_items)}.")


def print_trace_metrics(folder: Path) -> None:
    """How true the traces were, if the replies in `folder` are traces."""
    from cruxtune.analysis.intervals import trace_figures
    from cruxtune.formats.trace.metrics import LABELS, WRONG

    if not (figures := trace_figures(EvalFolder(folder))):
        return
    rows = [
        (LABELS[name], f"{figure.value:.1f}", f"{figure.low:.1f} to {figure.high:.1f}")
        for name, figure in figures.items()
        if figure.value or not name.startswith(WRONG)
    ]
    print_table(["traces", "%", "95% interval"], rows)
