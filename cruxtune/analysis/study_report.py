"""Draw a study, as far as it has got: a table of its runs, each linked to its own report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cruxtune.analysis.curves import Curve, accuracy_curves, caveats
from cruxtune.analysis.pages import render_page
from cruxtune.core.files import read_json, write_text
from cruxtune.core.layout import RunFolder, StudyFolder
from cruxtune.core.metrics import read_metrics
from cruxtune.core.provenance import read_provenance
from cruxtune.core.stages import has_begun, has_ended
from cruxtune.core.types import SPLITS, TASKS


@dataclass(frozen=True)
class _Row:
    values: dict[str, str]
    link: str | None
    state: str
    curves: dict[tuple[str, str], Curve]
    """By split and task. Empty until the run is over, so that no column mixes in early scores."""
    caveats: list[str]


def study_report(study: StudyFolder) -> Path:
    runs = read_json(study.index)["runs"]
    rows = [_row(study, study.run(run["name"]), run["values"]) for run in runs]
    measured = {column for row in rows for column in row.curves}
    page = render_page(
        "study_report.html.jinja",
        name=study.root.resolve().name,
        rows=rows,
        columns=[(split, task) for split in SPLITS for task in TASKS if (split, task) in measured],
        caveats=Counter(caveat for row in rows for caveat in row.caveats),
    )
    write_text(study.report, page)
    return study.report


def _row(study: StudyFolder, folder: RunFolder, values: dict[str, str]) -> _Row:
    link = folder.report.relative_to(study.root).as_posix() if folder.report.exists() else None
    if not has_ended(folder.train):
        return _Row(values, link, "unfinished" if has_begun(folder.train) else "not begun", {}, [])
    metrics = read_metrics(folder.metrics)
    curves = accuracy_curves(metrics)
    if not curves or curves[0].after.step < metrics[-1].step:
        return _Row(values, link, "not evaluated", {}, [])
    by_column: dict[tuple[str, str], Curve] = {(c.split, c.task): c for c in curves}
    return _Row(values, link, "finished", by_column, caveats(curves, read_provenance(folder)))
