"""Say where a scan could not look, so that finding nothing is not taken for a clean corpus."""

from collections.abc import Mapping, Sequence
from typing import Any

from cruxtune.core.config.decontam import LEVELS, DecontamConfig
from cruxtune.core.run_folder.layout import REJECTED
from cruxtune.decontam.behaviour.coverage import coverage_warnings
from cruxtune.decontam.matches import CANONICAL


def cut_short_warning(rows: int) -> str:
    return (
        f"{rows:,} row(s) were too large or slow to examine in full. "
        "Copies of a function's text were still looked for in them."
    )


def blind_spots(
    summary: Mapping[str, Any], config: DecontamConfig, left_out: Sequence[str]
) -> list[str]:
    scanned = summary["scanned"]
    if_true = [
        (
            config.level == "pair" and not scanned["samples_with_input"],
            "The pair level examined NOTHING: it compares a row's code and input columns, and no "
            "row has them. Choose the level function or a stricter one.",
        ),
        (
            LEVELS.index(config.level) >= CANONICAL and not scanned["rows_with_code"],
            "The canonical and minhash levels examined NOTHING: no Python code was found in any "
            "row. Only copies of a function's text were looked for.",
        ),
        (
            config.deduplicate and not scanned["samples"],
            "--deduplicate examined NOTHING: it compares a column of code, and no row has one.",
        ),
        (scanned["rows_cut_short"], cut_short_warning(scanned["rows_cut_short"])),
        (
            scanned["binary_files"],
            f"{scanned['binary_files']:,} file(s) are not text, and are kept unexamined.",
        ),
        (
            left_out,
            f"{len(left_out):,} file(s) or folder(s), such as {min(left_out, default='')}, "
            "were left out: they are neither examined nor kept.",
        ),
        (
            summary["rejected"],
            f"{summary['rejected']:,} row(s) could not be read or are too large, and are not kept; "
            f"see {REJECTED}.",
        ),
    ]
    behaviour = coverage_warnings(summary["behaviour"]) if summary["behaviour"] else []
    return [*behaviour, *(sentence for applies, sentence in if_true if applies)]
