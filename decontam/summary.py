"""`summary.json`: what was scanned, what each level and threshold would remove, and examples."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD, DecontamConfig
from cruxtune.decontam.blind_spots import blind_spots
from cruxtune.decontam.examiner import Examined, RowMatch, deciding_match
from cruxtune.decontam.judge import described_match
from cruxtune.decontam.matches import BEHAVIOUR, MINHASH, PAIR
from cruxtune.decontam.nearest import Nearest
from cruxtune.decontam.scan import Scan
from cruxtune.io.corpus import Corpus

_SWEEP = [percent / 100 for percent in range(round(100 * LOWEST_THRESHOLD), 101, 5)]
_ROW_COUNTS = (
    "samples",
    "samples_with_input",
    "rows_with_code",
    "rows_without_text",
    "rows_cut_short",
)
_MOST_FIELDS = 100
"""Objects that are keyed by an id give a new field in every row."""
_OTHER_FIELDS = "(other fields)"


def summarise(
    corpus: Corpus,
    scan: Scan,
    config: DecontamConfig,
    written: Mapping[str, int],
    matched_rows: Iterable[dict[str, Any]],
) -> dict[str, Any]:
    """`written` are the partition's counts, and `matched_rows` the rows of `matches.jsonl`."""
    scanned, removals = _Scanned(), _Removals(config.threshold)
    nearest = Nearest(scan.items, config.threshold)
    for shard in corpus.shards:
        for block in scan.blocks(shard):
            scanned.add(block)
    for row in matched_rows:
        matches = list(map(described_match, row["matches"]))
        removals.add(matches)
        nearest.add(row, matches)
    counts, ran = scanned.counts, config.level == "behaviour"
    summary = {
        "level": config.level,
        "threshold": config.threshold,
        "source": corpus.name,
        "benchmarks": list(dict.fromkeys(item.benchmark for item in scan.items)),
        "rows": written["kept"] + written["removed"] + written["rejected"],
        "functions": _distinct(scanned.functions),
        **{key: written[key] for key in ("kept", "removed", "rejected")},
        "unparsed": _distinct(scanned.unparsed),
        "duplicates": written["duplicates"],
        "scanned": {
            "files": len(corpus.files) - written["binary_files"],
            "binary_files": written["binary_files"],
            "files_left_out": len(corpus.left_out),
            "fields": {
                name: {"texts": scanned.texts[name], "characters": size}
                for name, size in sorted(scanned.characters.items(), key=lambda f: (-f[1], f[0]))
            },
            **{key: counts[key] for key in _ROW_COUNTS},
        },
        "behaviour": scanned.behaviour() if ran else None,
        "levels": dict.fromkeys(LEVELS)
        | {LEVELS[level]: removals.at_level(level) for level in range(BEHAVIOUR + ran)},
        "sweep": [{"threshold": each, **removals.at_threshold(each)} for each in _SWEEP],
        **nearest.summary(),
    }
    return summary | {"warnings": blind_spots(summary, config, corpus.left_out)}


class _Scanned:
    """The sum of the blocks."""

    def __init__(self) -> None:
        self.counts, self.texts, self.characters = Counter[str](), Counter[str](), Counter[str]()
        self.functions, self.unparsed = array("Q"), array("Q")
        self._coverage: dict[str, Any] = {}

    def add(self, block: Examined) -> None:
        self.counts.update(block.counts)
        for name, count in block.texts.items():
            shown = name if name in self.texts or len(self.texts) < _MOST_FIELDS else _OTHER_FIELDS
            self.texts[shown] += count
            self.characters[shown] += block.characters[name]
        self.functions.extend(block.functions)
        self.unparsed.extend(block.unparsed)
        self._coverage = block.coverage or {}

    def behaviour(self) -> dict[str, Any]:
        keys = "run", "not_run", "copies_not_run"
        return self._coverage | {key: self.counts[key] for key in keys}


class _Removals:
    """For each row with a match: its function, the level that removes it, and its similarity."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._functions, self._levels, self._similarities = array("Q"), array("B"), array("d")

    def add(self, matches: list[RowMatch]) -> None:
        """The `matches` come strongest first."""
        deciding, first = deciding_match(matches, self._threshold), matches[0]
        self._functions.append((deciding or first).function)
        self._levels.append(deciding.level if deciding else len(LEVELS))
        is_copy = PAIR <= first.level < MINHASH
        self._similarities.append(1 if is_copy else first.score * (first.level == MINHASH))

    def at_level(self, level: int) -> dict[str, int]:
        return self._count(np.asarray(self._levels) <= level)

    def at_threshold(self, threshold: float) -> dict[str, int]:
        return self._count(np.asarray(self._similarities) >= threshold)

    def _count(self, removed: Any) -> dict[str, int]:
        functions = np.asarray(self._functions)[removed]
        return {"rows": len(functions), "functions": _distinct(functions)}


def _distinct(digests: Any) -> int:
    """Sorts `digests` where they are, as `np.unique` would need several times their memory."""
    values = np.asarray(digests)
    values.sort()
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
