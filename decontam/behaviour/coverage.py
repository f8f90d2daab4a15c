"""Say how much the `behaviour` level could examine, from the `behaviour` key of a summary."""

from collections.abc import Mapping
from typing import Any

_LEFT_TO_TEXT = "Only the levels that compare text"


def coverage_sentence(counts: Mapping[str, Any]) -> str:
    total = f" of {counts['items']:,}" if "items" in counts else ""
    sentence = f"The behaviour level probed {counts['probed_items']:,}{total} benchmark item(s)"
    if "run" in counts:
        sentence += f" and ran {counts['run']:,} piece(s) of code"
    if counts["not_run"]:
        sentence += f"; {counts['not_run']:,} could not be run, so only their text was compared"
    return f"{sentence}."


def coverage_warnings(counts: Mapping[str, Any]) -> list[str]:
    """Where a count of no matches would say nothing."""
    advice = "An item needs an input, or tests or doctests that call it with plain values."
    if not counts["probed_items"]:
        return [
            "The behaviour level examined NOTHING: it could probe no benchmark item. "
            f"{_LEFT_TO_TEXT} were applied. {advice}"
        ]
    warnings = [
        f"The behaviour level could probe {f'only {probed:,}' if probed else 'NONE'} of the "
        f"{items:,} items of {name}. {_LEFT_TO_TEXT} cover the rest. {advice}"
        for name, (probed, items) in counts.get("by_benchmark", {}).items()
        if 2 * probed < items
    ]
    if counts.get("run") == 0 and (counts.get("not_run") or not counts.get("copies_not_run")):
        warnings.append(
            "The behaviour level examined NOTHING: no row that was left for it holds a Python "
            f"function or script that it could run. {_LEFT_TO_TEXT} were applied."
        )
    return warnings
