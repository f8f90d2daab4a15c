"""Matches side by side: the corpus's text on the left, and the benchmark item on the right."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from cruxtune.analysis.audit.highlights import shared_marks
from cruxtune.analysis.audit.levels import REMOVES
from cruxtune.analysis.page.parts import Beside, Block, Code, Mark, Section
from cruxtune.core.config.decontam import LEVELS

Example = Mapping[str, Any]
"""A match as `summary.json` holds it. Older folders have no field, span, file or context."""

_MOST_PAIRS = 20
_OPEN_PAIRS = 2
_CODE_CHARS = 4000
_CONTEXT_CHARS = 200
_NAME_CHARS = 120
_DOCSTRING = re.compile("(\"{3}|'{3})(.*?)\\1", re.DOTALL)
_DOCSTRING_CHARS = 40
_SCORES = {
    "ngram": " The score is the share of the item's 10-grams that the row has.",
    "minhash": " The score is the similarity.",
    "behaviour": (
        " The score is the share of test inputs on which the two give the same result. The "
        "threshold does not apply to it. Code that passes the item's own tests can match with a "
        "low score, since mutated inputs often break a task's rules."
    ),
}


def matches_section(summary: Mapping[str, Any]) -> Section:
    blocks: list[Block] = []
    for level, examples in _by_level(summary).items():
        is_applied = LEVELS.index(level) <= LEVELS.index(summary["level"])
        weaker = LEVELS[LEVELS.index(level) - 1]
        added = summary["levels"][level]["rows"] - summary["levels"][weaker]["rows"]
        text = (
            f"This level {'removed' if is_applied else 'would remove'} {added:,} row(s) that no "
            f"weaker one matches.{_SCORES.get(level, '')}"
        )
        blocks.append(_examples(f"{level}: {REMOVES[level]}", text, examples))
    if below := summary["examples"]["below"]:
        text = "A lower threshold would remove these at minhash."
        blocks.append(_examples("Just below the minhash threshold", text, below))
    if not blocks:
        return Section(
            "Matches", ["No row matches a benchmark item at any level that was scanned."]
        )
    key = (
        "Some matches of each level, with the row on the left and the benchmark item on the right. "
        "Yellow marks the code that they share, blue a name that was changed, and grey the text "
        "around the match. The numbers after a field's name are the match's place, in characters."
    )
    return Section("Matches", [key, *blocks])


def side_by_side(example: Example, label: str) -> Beside:
    ours, theirs = (shortened(example[key], _CODE_CHARS) for key in ("code", "benchmark_code"))
    if LEVELS.index(example["level"]) > LEVELS.index("ngram"):
        theirs = _DOCSTRING.sub(_folded, theirs)
    our_marks, their_marks = shared_marks(ours, theirs)
    before, after = example.get("context") or ("", "")
    before, after = before[-_CONTEXT_CHARS:], after[:_CONTEXT_CHARS]
    text, shift = before + ours + after, len(before)
    marks = [
        Mark(0, shift, "context"),
        *(Mark(start + shift, end + shift, kind) for start, end, kind in our_marks),
        Mark(shift + len(ours), len(text), "context"),
    ]
    item = shortened(example["benchmark_id"])
    item = item if item.startswith(example["benchmark"]) else f"{example['benchmark']}: {item}"
    return Beside([Code(text, label, marks), Code(theirs, item, their_marks)])


def _folded(docstring: re.Match[str]) -> str:
    """An item's docstring would hide its code, and counts only where text is compared."""
    quotes, text = docstring.groups()
    return quotes + shortened(" ".join(text.split()), _DOCSTRING_CHARS) + quotes


def shortened(text: str, most: int = _NAME_CHARS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _by_level(summary: Mapping[str, Any]) -> dict[str, list[Example]]:
    if (listed := summary.get("level_examples")) is None:
        sides = [pairs for side, pairs in summary["examples"].items() if side != "below"]
        listed = {lv: [p for pairs in sides for p in pairs if p["level"] == lv] for lv in LEVELS}
    return {level: listed[level] for level in LEVELS if listed.get(level)}


def _examples(title: str, text: str, examples: Sequence[Example]) -> Section:
    pairs = [side_by_side(example, _label(example)) for example in examples[:_MOST_PAIRS]]
    blocks: list[Block] = [text, *pairs[:_OPEN_PAIRS]]
    if rest := pairs[_OPEN_PAIRS:]:
        blocks.append(Section(f"{len(rest)} more", rest, folded=True))
    return Section(title, blocks)


def _label(example: Example) -> str:
    parts = [shortened(str(example[key])) for key in ("file", "id") if example.get(key)]
    if span := example.get("span"):
        parts.append(f"{shortened(example['field'])}[{span[0]}:{span[1]}]")
    if example["level"] in _SCORES:
        parts.append(f"score\xa0{example['score']:.2f}")
    return " · ".join(dict.fromkeys(parts))
