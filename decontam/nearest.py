"""Choose the matches that a summary shows: examples of each kind, and each item's nearest row."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD
from cruxtune.decontam.examiner import RowMatch, counts_at, deciding_match
from cruxtune.decontam.matches import BEHAVIOUR, MINHASH, PAIR, Item

_EXAMPLES, _LEVEL_EXAMPLES = 5, 20

_Shown = dict[str, Any]


class _Best:
    """For each benchmark item, the match with the least key. Keys leave no ties to row order."""

    def __init__(self) -> None:
        self.by_item: dict[int, tuple[tuple[Any, ...], _Shown]] = {}

    def offer(self, item: int, key: tuple[Any, ...], shown: _Shown) -> None:
        if item not in self.by_item or key < self.by_item[item][0]:
            self.by_item[item] = key, shown

    def first(self, count: int) -> list[_Shown]:
        return [shown for _, shown in sorted(self.by_item.values(), key=lambda b: b[0])[:count]]


class Nearest:
    def __init__(self, items: Sequence[Item], threshold: float) -> None:
        self._items, self._threshold = items, threshold
        self._sides = {side: _Best() for side in ("copies", "above", "below", "behaviour")}
        self._by_level: dict[int, _Best] = defaultdict(_Best)
        self._neighbours = {"before": _Best(), "after": _Best()}
        self._rows = Counter[int]()
        self._lowest: dict[int, int] = {}

    def add(self, row: dict[str, Any], matches: list[RowMatch]) -> None:
        """Take a row of `matches.jsonl`, and its matches."""
        # A pair is a copy of the function too, and is shown as that.
        of_function = [match for match in matches if match.level != PAIR]
        for match in of_function:
            for moment in ("before",) if row["removed"] else ("before", "after"):
                self._neighbours[moment].offer(match.item, _key(match, row), _brief(match, row))
        counted = [match for match in matches if counts_at(match, self._threshold)]
        self._rows.update({match.item for match in counted})
        for match in counted:
            self._lowest[match.item] = min(match.level, self._lowest.get(match.item, match.level))
        if lowest := deciding_match(matches, self._threshold):
            key = lowest.function, lowest.item, row["id"]
            self._by_level[lowest.level].offer(lowest.item, key, self._example(lowest, row))
        if above := deciding_match(of_function, self._threshold):
            side = {MINHASH: "above", BEHAVIOUR: "behaviour"}.get(above.level, "copies")
            order = _key(above, row, least_alike=side == "above")
            self._sides[side].offer(above.item, order, self._example(above, row))
        below = deciding_match(of_function, LOWEST_THRESHOLD)
        if below and not counts_at(below, self._threshold):
            self._sides["below"].offer(below.item, _key(below, row), self._example(below, row))

    def summary(self) -> dict[str, Any]:
        return {
            "examples": {side: best.first(_EXAMPLES) for side, best in self._sides.items()},
            "level_examples": {
                LEVELS[level]: best.first(_LEVEL_EXAMPLES)
                for level, best in sorted(self._by_level.items())
            },
            "items": [self._item(index, item) for index, item in enumerate(self._items)],
        }

    def _item(self, index: int, item: Item) -> _Shown:
        return {
            "benchmark": item.benchmark,
            "benchmark_id": item.sample.id,
            **{
                moment: best.by_item[index][1] if index in best.by_item else None
                for moment, best in self._neighbours.items()
            },
            "level": LEVELS[self._lowest[index]] if index in self._lowest else None,
            "rows": self._rows[index],
        }

    def _example(self, match: RowMatch, row: dict[str, Any]) -> _Shown:
        """`match` is the best of its level, so its entry has the text."""
        entry = next(each for each in row["matches"] if each["level"] == LEVELS[match.level])
        return _brief(match, row) | {
            "code": entry["text"],
            "benchmark_code": self._items[match.item].sample.code,
            **{
                key: entry[key] for key in ("benchmark", "benchmark_id", "field", "span", "context")
            },
            "file": row["file"],
        }


def _key(match: RowMatch, row: dict[str, Any], *, least_alike: bool = False) -> tuple[Any, ...]:
    sign = -1 if least_alike else 1
    return -sign * match.score, match.level, sign * match.function, sign * match.item, row["id"]


def _brief(match: RowMatch, row: dict[str, Any]) -> _Shown:
    return {"id": row["id"], "level": LEVELS[match.level], "score": round(match.score, 4)}
