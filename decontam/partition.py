"""Write each row of a file as kept, removed or rejected."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cruxtune.core.config.decontam import LEVELS, DecontamConfig
from cruxtune.core.files import open_atomic
from cruxtune.core.run_folder import layout
from cruxtune.core.types import Sample
from cruxtune.decontam.matches import FUNCTION, PAIR, Item, Match, deciding_matches
from cruxtune.decontam.scan import Scan
from cruxtune.decontam.spool import REJECTED, Spool
from cruxtune.decontam.text_levels import is_same_pair
from cruxtune.io.samples import code_sample

Duplicates = Mapping[int, tuple[str, float]]
"""By function: the id of the sample that stays in its place, and their similarity."""


@dataclass
class Tally:
    """Counts of the rows as they were written. The lists are indexed by function."""

    rows: list[int]
    kept: list[int]
    pairs: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    rejected: int = 0
    ids: dict[int, str] = field(default_factory=dict)
    """For each function that has a match, the least id among its rows."""
    codes: dict[int, str] = field(default_factory=dict)


class Judge:
    """Applies a level and a threshold to the matches of a scan."""

    def __init__(self, found: Scan, items: Sequence[Item], config: DecontamConfig) -> None:
        self._items, self._level = items, LEVELS.index(config.level)
        self._several = len({item.benchmark for item in items}) > 1
        deciding = deciding_matches(found.matches, config.threshold)
        self._matches = {fields[0]: Match(*fields) for fields in deciding.tolist()}
        self._copies: dict[int, list[int]] = defaultdict(list)
        for function, item, _, _ in found.matches[found.matches["level"] == FUNCTION].tolist():
            self._copies[function].append(item)

    def match(self, function: int, sample: Sample) -> Match | None:
        """The match of this row at the lowest level, whether or not that level is in force."""
        for item in self._copies.get(function, ()):
            if is_same_pair(sample, self._items[item].sample):
                return Match(function, item, PAIR, 1.0)
        return self._matches.get(function)

    def reason(self, match: Match | None) -> dict[str, Any] | None:
        """The fields that `removed.jsonl` adds, if `match` removes its row."""
        if match is None or match.level > self._level:
            return None
        item = self._items[match.item]
        reason = {"level": LEVELS[match.level], "benchmark_id": item.sample.id}
        named = {"benchmark": item.benchmark} if self._several else {}
        return {**reason, "score": round(match.score, 4), **named}


def write_partition(
    spool: Spool,
    found: Scan,
    judge: Judge,
    duplicates: Duplicates,
    shown: Collection[int],
    out: Path,
) -> Tally:
    """Write the three files, and keep the code of the `shown` functions."""
    tally = Tally([0] * len(found.functions), [0] * len(found.functions))
    matched = set(found.matches["function"].tolist())
    with (
        open_atomic(out / layout.KEPT) as kept,
        open_atomic(out / layout.REMOVED) as removed,
        open_atomic(out / layout.REJECTED) as rejected,
    ):
        for number, (function, line) in enumerate(spool.lines()):
            if function == REJECTED:
                tally.rejected += 1
                rejected.write(line)
                continue
            tally.rows[function] += 1
            reason = None
            if function in matched:
                sample = code_sample(json.loads(line), number)
                match = judge.match(function, sample)
                reason = judge.reason(match)
                tally.ids[function] = min(sample.id, tally.ids.get(function, sample.id))
                if match and match.level == PAIR:
                    tally.pairs[function] += 1
                if function in shown:
                    tally.codes[function] = sample.code
            if reason := reason or _duplicate_reason(duplicates.get(function)):
                removed.write(json.dumps(_with_reason(json.loads(line), reason)) + "\n")
            else:
                tally.kept[function] += 1
                kept.write(line)
    return tally


def _duplicate_reason(duplicate: tuple[str, float] | None) -> dict[str, Any] | None:
    if duplicate is None:
        return None
    original, similarity = duplicate
    reason = {"level": "duplicate", "benchmark_id": None, "score": round(similarity, 4)}
    return {**reason, "duplicate_of": original}


def _with_reason(fields: Mapping[str, Any], reason: Mapping[str, Any]) -> dict[str, Any]:
    row = dict(fields)
    for name in filter(fields.__contains__, reason):
        free = name
        while free in row:
            free = f"original_{free}"
        row[free] = fields[name]
    return {**row, **reason}
