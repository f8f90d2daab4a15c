"""Draw a run, a study or a decontam folder as one HTML file that needs no network."""

import logging
from pathlib import Path
from typing import Any

from cruxtune.analysis.plateau.margin import MARGIN, check_margin
from cruxtune.analysis.recovery import losses, restore_scores
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.integrity import check_results, is_complete
from cruxtune.core.run_folder.layout import DONE, EXPORTS, SETTINGS, SUMMARY, RunFolder, StudyFolder
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.io.benchmarks import load_run_benchmark

log = logging.getLogger(__name__)


def report(run: str | Path, *, margin: float = MARGIN) -> Path:
    """Write `report.html` in the folder of a run, a study or `decontaminate`; return its path.

    Its figures go in `figures/` and its tables in `tables/`. A curve has reached a plateau when
    less than `margin` points are left to gain.
    """
    check_margin(margin)
    # These import matplotlib, which takes a second that a finished run need not wait for.
    from cruxtune.analysis.audit.assembly import audit_page
    from cruxtune.analysis.page.write import write_page
    from cruxtune.analysis.run_report.assembly import run_page
    from cruxtune.analysis.studies.report import study_report

    if (study := StudyFolder(Path(run))).index.exists():
        return study_report(study, margin)
    folder = RunFolder(Path(run))
    if not folder.provenance.exists():
        return write_page(audit_page(_decontam_summary(folder.root), folder.root), folder.root)
    check_results(folder, ignored=(folder.samples,))
    if folder.benchmark.exists():
        load_run_benchmark(folder)
    if is_complete(folder.decontam, "decontam"):
        restore_scores(folder)
    for sentence in losses(folder):
        log.warning(sentence)
    return write_page(run_page(folder, margin), folder.root)


def _decontam_summary(folder: Path) -> dict[str, Any]:
    def holds(name: str, key: str) -> bool:
        found = read_json(folder / name) if (folder / name).is_file() else None
        return isinstance(found, dict) and key in found

    if holds(SUMMARY, "sweep"):
        return dict(read_json(folder / SUMMARY))
    if holds(SETTINGS, "file") and holds(SETTINGS, "benchmarks"):
        raise InputError(f"The scan in {folder} has not finished. Repeat its `cruxtune decontam`.")
    raise InputError(
        f"{folder} is neither a run nor a study nor a decontam folder. Name the --out of "
        "`cruxtune run`, `study`, `submit` or `decontam`."
    )


def report_is_current(folder: RunFolder) -> bool:
    """Whether the report was drawn after training ended and its last number came in."""
    if not (folder.report.exists() and has_ended(folder.train)):
        return False
    listing = folder.root / EXPORTS
    exports = read_json(listing) if listing.exists() else []
    if not all((folder.root / name).exists() for name in exports if name.startswith("tables/")):
        return False
    stages = (folder.data, folder.decontam, folder.teacher, folder.train)
    sources = (folder.metrics, *(stage / DONE for stage in stages))
    drawn = folder.report.stat().st_mtime_ns
    return all(path.stat().st_mtime_ns <= drawn for path in sources if path.exists())
