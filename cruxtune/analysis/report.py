"""Draw a run, as far as it has got, as one HTML file that needs no network."""

from pathlib import Path
from typing import Any

from cruxtune.analysis.curves import accuracy_curves, caveats, losses, results_table
from cruxtune.analysis.pages import render_page
from cruxtune.analysis.study_report import study_report
from cruxtune.core.files import read_json, write_text
from cruxtune.core.layout import RunFolder, StudyFolder
from cruxtune.core.metrics import read_metrics
from cruxtune.core.provenance import read_provenance
from cruxtune.core.stages import has_ended


def report(run: str | Path) -> Path:
    """Write `report.html` in the folder of a run or a study, and return its path."""
    if (study := StudyFolder(Path(run))).index.exists():
        return study_report(study)
    # matplotlib takes a second to import, which a finished run need not wait for.
    from cruxtune.analysis import figures
    from cruxtune.analysis.overlap import accuracy_by_overlap, touched_items

    folder = RunFolder(Path(run))
    provenance = read_provenance(folder)
    metrics = read_metrics(folder.metrics)
    curves, loss = accuracy_curves(metrics), losses(metrics)
    card = read_json(folder.data / "summary.json")["card"] if has_ended(folder.data) else None
    decontam = split = None
    overlap = []
    if has_ended(folder.decontam):
        decontam = read_json(folder.decontam / "summary.json")
        split = read_json(folder.split_summary)
        touched = touched_items(folder, decontam, split["leaked"])
        overlap = accuracy_by_overlap(folder, curves, touched)

    page = render_page(
        "report.html.jinja",
        name=folder.root.resolve().name,
        provenance=provenance,
        config=provenance["launches"][-1]["config"],
        config_text=folder.config.read_text(encoding="utf-8"),
        finished=has_ended(folder.train),
        caveats=caveats(curves, provenance),
        curves=curves,
        results=results_table(curves),
        accuracy_figure=figures.accuracy_figure(curves) if curves else None,
        loss_figure=figures.loss_figure(loss) if loss else None,
        card=card,
        card_figures=_card_figures(card) if card else [],
        decontam=decontam,
        split=split,
        overlap=overlap,
    )
    write_text(folder.report, page)
    return folder.report


def report_is_current(folder: RunFolder) -> bool:
    """Whether the report was drawn after training ended and its last number came in."""
    if not (folder.report.exists() and has_ended(folder.train)):
        return False
    sources = (folder.metrics, folder.train / "done.json")
    drawn = folder.report.stat().st_mtime_ns
    return all(path.stat().st_mtime_ns <= drawn for path in sources if path.exists())


def _card_figures(card: dict[str, Any]) -> list[str]:
    from cruxtune.analysis.figures import shares_figure

    rows = (
        (
            "functions",
            {"code_lines": "Lines", "code_chars": "Characters", "arguments": "Arguments"},
        ),
        ("functions", {"constructs": "Constructs"}),
        ("functions", {"methods": "Methods"}),
        ("samples", {"output_types": "Output types", "output_chars": "Output characters"}),
    )
    data, benchmark = card["data"], card["benchmark"]
    return [
        shares_figure(
            unit,
            {title: (data[key], benchmark[key]) for key, title in panels.items()},
            (data[unit], benchmark[unit]),
        )
        for unit, panels in rows
    ]
