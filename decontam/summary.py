"""`summary.json`: what each level and threshold would remove, and the nearest matches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD, DecontamConfig
from cruxtune.decontam.matches import (
    BEHAVIOUR,
    FUNCTION,
    MINHASH,
    Item,
    Match,
    Matches,
    deciding_matches,
    first_by,
)
from cruxtune.decontam.partition import Duplicates, Tally
from cruxtune.decontam.scan import Scan

_EXAMPLES = 5
_SWEEP = [percent / 100 for percent in range(round(100 * LOWEST_THRESHOLD), 101, 5)]


def choose_examples(found: Scan, threshold: float) -> dict[str, list[Match]]:
    """Some copies, the pairs nearest to the threshold on each side, and some that act alike."""
    above = deciding_matches(found.matches, threshold)
    below = deciding_matches(found.matches, LOWEST_THRESHOLD)
    below = below[(below["level"] == MINHASH) & (below["score"] < threshold)]
    alike, behaving = (above[above["level"] == level] for level in (MINHASH, BEHAVIOUR))
    ordered = {
        "copies": _by_score(above[above["level"] < MINHASH], found),
        "above": _by_score(alike, found)[::-1],
        "below": _by_score(below, found),
        "behaviour": _by_score(behaving, found),
    }
    return {
        side: [Match(*fields) for fields in first_by("item", matches)[:_EXAMPLES].tolist()]
        for side, matches in ordered.items()
    }


def summarise(
    found: Scan,
    items: Sequence[Item],
    config: DecontamConfig,
    tally: Tally,
    examples: Mapping[str, list[Match]],
    duplicates: Duplicates,
) -> dict[str, Any]:
    rows, kept = np.array(tally.rows), np.array(tally.kept)
    return {
        "level": config.level,
        "threshold": config.threshold,
        "benchmarks": list(dict.fromkeys(item.benchmark for item in items)),
        "rows": int(rows.sum()) + tally.rejected,
        "functions": len(rows),
        "kept": int(kept.sum()),
        "removed": int(rows.sum() - kept.sum()),
        "rejected": tally.rejected,
        "unparsed": found.unparsed,
        "duplicates": sum(tally.rows[function] for function in duplicates),
        "behaviour": found.behaviour,
        "levels": _levels(found, rows, tally, config.threshold),
        "sweep": [
            {"threshold": threshold, **_removed(found.matches, rows, MINHASH, threshold)}
            for threshold in _SWEEP
        ],
        "examples": {
            side: [_example(match, items[match.item], tally) for match in matches]
            for side, matches in examples.items()
        },
        "items": _neighbours(found, items, tally),
    }


def _levels(found: Scan, rows: Matches, tally: Tally, threshold: float) -> dict[str, Any]:
    counts: dict[str, Any] = dict.fromkeys(LEVELS)
    counts["none"] = {"rows": 0, "functions": 0}
    counts["pair"] = {"rows": sum(tally.pairs.values()), "functions": len(tally.pairs)}
    for level in range(FUNCTION, (BEHAVIOUR if found.behaviour else MINHASH) + 1):
        counts[LEVELS[level]] = _removed(found.matches, rows, level, threshold)
    return counts


def _removed(matches: Matches, rows: Matches, level: int, threshold: float) -> dict[str, int]:
    counted = (matches["level"] != MINHASH) | (matches["score"] >= threshold)
    removed = np.zeros(len(rows), bool)
    removed[matches["function"][counted & (matches["level"] <= level)]] = True
    return {"rows": int(rows[removed].sum()), "functions": int(removed.sum())}


def _by_score(matches: Matches, found: Scan) -> Matches:
    ranks = found.ranks[matches["function"]]
    return matches[np.lexsort((matches["item"], ranks, matches["level"], -matches["score"]))]


def _neighbours(found: Scan, items: Sequence[Item], tally: Tally) -> list[dict[str, Any]]:
    before = _by_score(found.matches, found)
    after = before[np.array(tally.kept)[before["function"]] > 0]
    nearest = {
        moment: {
            match[1]: _describe(Match(*match), tally) for match in first_by("item", m).tolist()
        }
        for moment, m in (("before", before), ("after", after))
    }
    return [
        {"benchmark": item.benchmark, "benchmark_id": item.sample.id}
        | {moment: known.get(index) for moment, known in nearest.items()}
        for index, item in enumerate(items)
    ]


def _describe(match: Match, tally: Tally) -> dict[str, Any]:
    level, score = LEVELS[match.level], round(match.score, 4)
    return {"id": tally.ids[match.function], "level": level, "score": score}


def _example(match: Match, item: Item, tally: Tally) -> dict[str, Any]:
    return _describe(match, tally) | {
        "code": tally.codes[match.function],
        "benchmark": item.benchmark,
        "benchmark_id": item.sample.id,
        "benchmark_code": item.sample.code,
    }
