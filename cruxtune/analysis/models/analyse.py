"""From any scored files to a page that sets their models side by side."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cruxtune.analysis.models.caveats import caveats
from cruxtune.analysis.models.correlation import correlations
from cruxtune.analysis.models.effects import effects
from cruxtune.analysis.models.findings import KIND, Findings
from cruxtune.analysis.models.floors import echo_floors
from cruxtune.analysis.models.groups import group_scores, matching_benchmark
from cruxtune.analysis.models.lineup import line_up
from cruxtune.analysis.models.names import label_sources
from cruxtune.analysis.models.pairing import cot_pairings, renaming_pairings
from cruxtune.analysis.models.size import size_study
from cruxtune.analysis.models.sources import find_sources
from cruxtune.analysis.models.standings import leads, standings
from cruxtune.analysis.page.write import write_page
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import ANALYSIS, REPORT, RunFolder, StudyFolder
from cruxtune.core.run_folder.stages import exclusive
from cruxtune.eval_hooks.scoring.rules import RULES, Rules

log = logging.getLogger(__name__)

_WRITTEN = (ANALYSIS, REPORT, "figures", "tables")


def analyse(
    paths: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    labels: Sequence[str] = (),
    cot: Sequence[str] = (),
    renamed: Sequence[str] = (),
    rules: Rules | None = None,
    subset: bool = False,
    benchmark: str | Path | None = None,
) -> dict[str, Any]:
    """Write `report.html` and `analysis.json` in `out`, and return what the latter holds.

    Each path is a scored file, a folder that `score` or `evaluate` wrote, a run, or a folder of
    those. `labels` are `NAME=LABEL`. `cot` (`DIRECT=COT`) and `renamed` (`ORIGINAL=RENAMED`) pair
    models by label, where their files do not. `rules` defaults to those that all were scored with,
    else `reference`. All must hold the same items, unless `subset` says to take those they share.
    """
    out = Path(out)
    _refuse_other_work(out)
    findings = find(
        [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)],
        labels=labels,
        cot=cot,
        renamed=renamed,
        rules=rules,
        subset=subset,
        benchmark=benchmark,
    )
    for caveat in findings.caveats:
        log.warning("%s", caveat)

    # matplotlib takes a second to load, which a refusal need not wait for.
    from cruxtune.analysis.models.sections import models_page

    summary = findings.to_json()
    with exclusive(out):
        # The record marks a new folder as ours; an old page keeps its own until it is replaced.
        if not (record := out / ANALYSIS).exists():
            write_json(record, summary)
        write_page(models_page(findings), out)
        write_json(record, summary)
    return summary


def find(
    paths: Sequence[Path],
    *,
    labels: Sequence[str] = (),
    cot: Sequence[str] = (),
    renamed: Sequence[str] = (),
    rules: Rules | None = None,
    subset: bool = False,
    benchmark: str | Path | None = None,
) -> Findings:
    if not paths:
        raise InputError("There is nothing to analyse. Give at least one path.")
    if rules is not None and rules not in RULES:
        raise InputError(f"There are no rules '{rules}'. {suggest(rules, RULES)}")
    found, notes = find_sources(paths)
    sources = {
        (label, source.task): source
        for label, source in zip(label_sources(found, labels), found, strict=True)
    }
    reasoning, renamings = cot_pairings(sources, cot), renaming_pairings(sources, renamed)
    lineup = line_up(sources, renamings, rules, subset=subset)
    items = matching_benchmark(lineup, benchmark)
    log.info("Analysing the scores in %d file(s).", len(sources))
    return Findings(
        lineup=lineup,
        benchmark=None if isinstance(items, str) else items.name,
        caveats=[*notes, *caveats(lineup), *([items] if isinstance(items, str) else [])],
        standings=standings(lineup),
        leads=leads(lineup),
        correlations=correlations(lineup),
        cot=effects(lineup, reasoning),
        renaming=effects(lineup, renamings),
        size=size_study(lineup),
        groups=[] if isinstance(items, str) else group_scores(lineup, items),
        floors=[] if isinstance(items, str) else echo_floors(lineup, items),
    )


def _refuse_other_work(out: Path) -> None:
    """An earlier analysis is drawn again, as a report is. Anything else would be lost."""
    if RunFolder(out).config.exists() or StudyFolder(out).index.exists():
        raise InputError(
            f"{out} holds a run or a study, whose own report goes there. Choose another --out."
        )
    record = read_json(out / ANALYSIS) if (out / ANALYSIS).is_file() else None
    if isinstance(record, dict) and record.get("kind") == KIND:
        return
    if taken := [out / name for name in _WRITTEN if (out / name).exists()]:
        raise InputError(f"{taken[0]} comes from elsewhere and may be lost. Choose another --out.")
