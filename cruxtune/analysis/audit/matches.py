"""Matches side by side: the corpus's text on the left, and the benchmark item on the right."""

from collections.abc import Mapping, Sequence
from typing import Any

from cruxtune.analysis.audit.highlights import shared_marks
from cruxtune.analysis.page.parts import Beside, Block, Code, Mark, Section
from cruxtune.core.config.decontam import LEVELS

Example = Mapping[str, Any]
"""A match as `summary.json` holds it. Older folders have no field, span, file or context."""

_MOST_PAIRS = 20
_OPEN_PAIRS = 2
_CODE_CHARS = 4000
_CONTEXT_CHARS = 200
_NAME_CHARS = 120


def matches_section(summary: Mapping[str, Any]) -> Section:
    blocks: list[Block] = []
    for level, examples in _by_level(summary).items():
        is_applied = LEVELS.index(level) <= LEVELS.index(summary["level"])
        outcome = "removed" if is_applied else "not applied"
        blocks.append(_examples(f"First matched at {level} ({outcome})", examples))
    if below := summary["examples"]["below"]:
        blocks.append(_examples("Just below the minhash threshold", below))
    if not blocks:
        return Section(
            "Matches", ["No row matches a benchmark item at any level that was scanned."]
        )
    key = (
        "Some matches of each level, with the row on the left and the benchmark item on the right. "
        "Yellow marks the code that they share, blue a name that was changed, and grey the text "
        "around the match. A span counts characters from the start of its field."
    )
    return Section("Matches", [key, *blocks])


def side_by_side(example: Example, label: str) -> Beside:
    ours, theirs = (shortened(example[key], _CODE_CHARS) for key in ("code", "benchmark_code"))
    our_marks, their_marks = shared_marks(ours, theirs)
    before, after = example.get("context") or ("", "")
    before, after = before[-_CONTEXT_CHARS:], after[:_CONTEXT_CHARS]
    text, shift = before + ours + after, len(before)
    marks = [
        Mark(0, shift, "context"),
        *(Mark(start + shift, end + shift, kind) for start, end, kind in our_marks),
        Mark(shift + len(ours), len(text), "context"),
    ]
    item = f"{example['benchmark']}: {shortened(example['benchmark_id'])}"
    return Beside([Code(text, label, marks), Code(theirs, item, their_marks)])


def shortened(text: str, most: int = _NAME_CHARS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _by_level(summary: Mapping[str, Any]) -> dict[str, list[Example]]:
    if (listed := summary.get("level_examples")) is None:
        sides = [pairs for side, pairs in summary["examples"].items() if side != "below"]
        listed = {lv: [p for pairs in sides for p in pairs if p["level"] == lv] for lv in LEVELS}
    return {level: listed[level] for level in LEVELS if listed.get(level)}


def _examples(title: str, examples: Sequence[Example]) -> Section:
    pairs = [side_by_side(example, _label(example)) for example in examples[:_MOST_PAIRS]]
    blocks: list[Block] = [*pairs[:_OPEN_PAIRS]]
    if rest := pairs[_OPEN_PAIRS:]:
        blocks.append(Section(f"{len(rest)} more", rest, folded=True))
    return Section(title, blocks)


def _label(example: Example) -> str:
    parts = [shortened(str(example[key])) for key in ("file", "id", "field") if example.get(key)]
    if span := example.get("span"):
        parts.append(f"span {span[0]:,} to {span[1]:,}")
    return " · ".join([*dict.fromkeys(parts), f"score {example['score']:.2f}"])
