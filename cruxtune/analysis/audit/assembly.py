"""Put the audit page together. It reads only `summary.json`, so any corpus gives a small page."""

from collections.abc import Iterator
from pathlib import Path

from cruxtune.analysis.audit.items import items_section
from cruxtune.analysis.audit.levels import (
    Summary,
    levels_section,
    matched_items,
    removed_rows,
    share,
)
from cruxtune.analysis.audit.matches import matches_section, shortened
from cruxtune.analysis.page.parts import Block, Cell, Page, Section, Table
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.run_folder.layout import REJECTED
from cruxtune.decontam.behaviour.coverage import coverage_sentence, coverage_warnings

_MOST_FIELDS = 30


def audit_page(summary: Summary, folder: Path) -> Page:
    sections = [levels_section(summary), matches_section(summary), items_section(summary)]
    source = Path(summary.get("source") or folder.resolve()).name
    return Page(
        title=f"Decontamination audit: {shortened(source)}",
        subtitle=f"Against {', '.join(summary['benchmarks'])}, at level {summary['level']} with a "
        f"threshold of {summary['threshold']}.",
        finding="\n".join(_findings(summary)),
        caveats=list(_caveats(summary)),
        sections=[*sections, *filter(None, [_scanned_section(summary)])],
    )


def _findings(summary: Summary) -> Iterator[str]:
    level, removed = summary["level"], removed_rows(summary)
    matched = removed.get(level, 0)
    sentence = (
        f"Level {level} removed {matched:,} of {summary['rows']:,} rows "
        f"({share(matched, summary):.3g}%)"
    )
    if items := matched_items(summary, level):
        sentence += f", which match {items:,} of the {len(summary['items']):,} benchmark items"
    if summary["duplicates"]:
        sentence += f". Another {summary['duplicates']:,} went as near-duplicates of other rows"
    yield f"{sentence}."
    strictest = list(removed)[-1]
    if LEVELS.index(strictest) > LEVELS.index(level):
        yield f"Level {strictest} would remove {removed[strictest] - matched:,} more."
    if summary["behaviour"]:
        yield f"Of those, {matched - removed['minhash']:,} were found only by running the code."
    else:
        yield "No code was run. To compare the strictest level too, scan with --level behaviour."


def _caveats(summary: Summary) -> Iterator[str]:
    if "warnings" in summary:
        yield from summary["warnings"]
    elif summary["behaviour"]:
        yield from coverage_warnings(summary["behaviour"])
    if "scanned" not in summary:
        yield "This folder is from an earlier version, which examined only each row's code field."
    if "warnings" not in summary and (rejected := summary["rejected"]):
        yield f"{rejected:,} unreadable or oversized row(s) were not examined. See {REJECTED}."


def _scanned_section(summary: Summary) -> Section | None:
    scanned, sentences = summary.get("scanned"), []
    if scanned:
        sentences.append(
            f"Code was found in {scanned['rows_with_code']:,} of {summary['rows']:,} rows, "
            f"from {scanned['files']:,} file(s)."
        )
    if unparsed := summary["unparsed"]:
        sentences.append(f"{unparsed:,} function(s) did not parse, and were compared by tokens.")
    if summary["behaviour"]:
        sentences.append(coverage_sentence(summary["behaviour"]))
    blocks: list[Block] = [" ".join(sentences)]
    if scanned:
        fields = sorted(scanned["fields"].items(), key=lambda field: -field[1]["characters"])
        rows: list[list[Cell]] = [
            [shortened(name), counts["texts"], counts["characters"]]
            for name, counts in fields[:_MOST_FIELDS]
        ]
        caption = f"The {len(rows)} largest of {len(fields):,}." if len(fields) > len(rows) else ""
        blocks.append(Table("fields", ["field", "texts", "characters"], rows, caption))
    return Section("What was scanned", blocks) if sentences else None
