"""Apply a level and a threshold to a row's matches, and say why the row goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cruxtune.core.config.decontam import LEVELS, DecontamConfig
from cruxtune.decontam.duplicates import Duplicates
from cruxtune.decontam.examiner import RowMatch, deciding_match, examined_code, strength
from cruxtune.decontam.matches import Item
from cruxtune.decontam.pairs import text_digest
from cruxtune.io.row_samples import sample_code
from cruxtune.io.row_texts import joined_texts, row_texts

_TEXT_CHARS, _CONTEXT_CHARS = 4000, 200


@dataclass(frozen=True)
class Judge:
    items: Sequence[Item]
    config: DecontamConfig
    fields: Sequence[str] = ()
    duplicates: Duplicates = field(default_factory=dict)

    def reason(self, row: dict[str, Any], matches: Sequence[RowMatch]) -> dict[str, Any] | None:
        """The fields that `removed.jsonl` adds, if the row is removed."""
        match = deciding_match(matches, self.config.threshold) if matches else None
        if match is None or match.level > LEVELS.index(self.config.level):
            return self._duplicate(row) if self.duplicates else None
        item = self.items[match.item]
        return {
            "level": LEVELS[match.level],
            "benchmark_id": item.sample.id,
            "score": round(match.score, 4),
            **({"benchmark": item.benchmark} if self._has_several_benchmarks else {}),
            "field": match.field,
            "span": [match.start, match.end],
        }

    def describe(self, row: dict[str, Any], matches: Sequence[RowMatch]) -> dict[str, Any]:
        """The row's part of `matches.jsonl`. The best match at each level comes with its text."""
        texts = row_texts(row, self.fields)
        texts |= joined_texts(texts)
        if code := sample_code(row):
            texts[code.field] = code.written
        described: list[dict[str, Any]] = []
        for match in sorted(matches, key=strength):
            item, level = self.items[match.item], LEVELS[match.level]
            text = texts.get(match.field, "")  # A file that has changed is refused at its end.
            entry: dict[str, Any] = {
                "level": level,
                "score": match.score,
                "benchmark": item.benchmark,
                "benchmark_id": item.sample.id,
                "item": match.item,
                "function": f"{match.function:016x}",
                "field": match.field,
                "span": [match.start, match.end],
            }
            if not described or described[-1]["level"] != level:
                before = text[max(0, match.start - _CONTEXT_CHARS) : match.start]
                entry["text"] = text[match.start : match.end][:_TEXT_CHARS]
                entry["context"] = [before, text[match.end : match.end + _CONTEXT_CHARS]]
            described.append(entry)
        deciding = deciding_match(matches, self.config.threshold)
        return {"level": LEVELS[deciding.level] if deciding else None, "matches": described}

    @cached_property
    def _has_several_benchmarks(self) -> bool:
        return len({item.benchmark for item in self.items}) > 1

    def _duplicate(self, row: dict[str, Any]) -> dict[str, Any] | None:
        code = examined_code(row, row_texts(row, self.fields))
        if not code or not (found := self.duplicates.get(text_digest(code.code))):
            return None
        return {
            "level": "duplicate",
            "benchmark_id": None,
            "score": round(found[1], 4),
            "duplicate_of": found[0],
            "field": code.field,
            "span": [0, len(code.written)],
        }


def described_match(entry: Mapping[str, Any]) -> RowMatch:
    """The match that `Judge.describe` wrote as `entry`."""
    start, end = entry["span"]
    level, function = LEVELS.index(entry["level"]), int(entry["function"], 16)
    return RowMatch(entry["item"], level, entry["score"], entry["field"], start, end, function)
