"""Find every match of a batch of rows, whatever their shape."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cruxtune.decontam.behaviour.level import BehaviourMatcher
from cruxtune.decontam.corpus.statements import function_span
from cruxtune.decontam.detector import Detector
from cruxtune.decontam.matches import (
    BEHAVIOUR,
    CANONICAL,
    FUNCTION,
    MINHASH,
    PAIR,
    Findings,
    Hit,
    Item,
    Piece,
)
from cruxtune.decontam.pairs import Pairs, is_same_pair, text_digest
from cruxtune.io.columns import usual_columns
from cruxtune.io.row_samples import SampleCode, sample_code
from cruxtune.io.row_texts import general_path, joined_texts, row_texts
from cruxtune.io.samples import code_sample
from cruxtune.sandbox.pool import Sandbox

_Part = tuple[tuple[str, str], ...]
"""Named texts that are examined together: a sample's code, or all else in a row."""


class RowMatch(NamedTuple):
    item: int
    level: int
    score: float
    field: str
    start: int
    end: int
    function: int
    """The digest of the sample's code, or else of the row's texts."""


@dataclass
class Examined:
    """What was found in a batch of rows. It is stored as JSON."""

    rows: int
    matches: list[tuple[int, list[RowMatch]]] = field(default_factory=list)
    """Each row that has any, by its place in the batch."""
    counts: Counter[str] = field(default_factory=Counter)
    texts: Counter[str] = field(default_factory=Counter)
    characters: Counter[str] = field(default_factory=Counter)
    """This and `texts` are by field."""
    functions: list[int] = field(default_factory=list)
    unparsed: list[int] = field(default_factory=list)
    """This and `functions` hold digests."""
    coverage: dict[str, Any] | None = None
    """How much of the benchmark could be probed, if the code was run."""


class Examiner:
    """The benchmark's items, indexed once. With `run`, their probes are found too."""

    def __init__(
        self, items: Sequence[Item], fields: Sequence[str], sandbox: Sandbox, *, run: bool
    ) -> None:
        self._items, self._fields = items, fields
        self._detector = Detector(items, sandbox)
        self.behaviour = BehaviourMatcher(items, sandbox) if run else None

    def examine(self, rows: Sequence[dict[str, Any]], pairs: Pairs, sandbox: Sandbox) -> Examined:
        """Rows of one function cost little more than one of them."""
        result = Examined(len(rows))
        places: dict[_Part, list[tuple[int, SampleCode | None]]] = defaultdict(list)
        texts = [row_texts(row, self._fields) for row in rows]
        for place, (row, own) in enumerate(zip(rows, texts, strict=True)):
            for part, code in _parts(row, own, result):
                places[part].append((place, code))
        _count_texts(texts, result)
        findings = self._detector.examine(map(dict, places), sandbox, pieces=bool(self.behaviour))
        found = dict(zip(places, findings, strict=True))
        if self.behaviour:
            codes = {part: code.code for part, ((_, code), *_) in places.items() if code}
            _add_behaviour(self.behaviour, found, codes, pairs, sandbox, result)
        matches: dict[int, list[RowMatch]] = defaultdict(list)
        with_code, partial = set[int](), set[int]()
        for part, each in found.items():
            if not (places[part][0][1] or each.has_code or each.hits or each.partial):
                continue
            result.functions.append(function := text_digest("\0".join(t for _, t in part)))
            result.unparsed += [function] * each.unparsed
            with_code.update(place for place, _ in places[part] if each.has_code)
            partial.update(place for place, _ in places[part] if each.partial)
            for place, code in places[part] if each.hits else ():
                hits = self._in_sample(each.hits, rows[place], code) if code else each.hits
                matches[place] += (RowMatch(*hit, function) for hit in hits)
        result.counts.update(rows_with_code=len(with_code), rows_cut_short=len(partial))
        result.matches = sorted(matches.items())
        return result

    def _in_sample(self, hits: list[Hit], row: dict[str, Any], code: SampleCode) -> list[Hit]:
        """The hits of a sample's code, and those that it has only with the row's input."""
        same_pair = [
            hit._replace(level=PAIR)
            for hit in hits
            if hit.level == FUNCTION
            if is_same_pair(code_sample(row, 0), self._items[hit.item].sample)
        ]
        spans = ((hit, code.written_span(hit.start, hit.end)) for hit in same_pair + hits)
        return [hit._replace(start=start, end=end) for hit, (start, end) in spans]


def _parts(
    row: dict[str, Any], texts: dict[str, str], result: Examined
) -> list[tuple[_Part, SampleCode | None]]:
    parts: list[tuple[_Part, SampleCode | None]] = []
    others = texts | joined_texts(texts)
    if code := examined_code(row, texts):
        parts.append((((code.field, code.code),), code))
        result.counts["samples"] += 1
        result.counts["samples_with_input"] += "input" in usual_columns(tuple(row))
        for name in (*code.columns, code.field):
            others.pop(name, None)
    return [*parts, (tuple(others.items()), None)] if others else parts


def _count_texts(rows: list[dict[str, str]], result: Examined) -> None:
    by_path = defaultdict(list)
    for texts in rows:
        for path, text in texts.items():
            by_path[path].append(text)
    for path, found in by_path.items():
        result.texts[general_path(path)] += len(found)
        result.characters[general_path(path)] += sum(map(len, found))
    result.counts["rows_without_text"] = sum(not any(texts.values()) for texts in rows)


def examined_code(row: dict[str, Any], texts: dict[str, str]) -> SampleCode | None:
    """The row's code, if the row is a sample and its code is among the `texts` to examine."""
    code = sample_code(row)
    return code if code and all(map(texts.__contains__, code.columns)) else None


def deciding_match(matches: Iterable[RowMatch], threshold: float) -> RowMatch | None:
    """The best match at the lowest level that would remove the row."""
    counted = (match for match in matches if counts_at(match, threshold))
    return min(counted, key=strength, default=None)


def counts_at(match: RowMatch, threshold: float) -> bool:
    return match.level != MINHASH or match.score >= threshold


def strength(match: RowMatch) -> tuple[int, float, int]:
    """Sorts the match that decides to the front."""
    return match.level, -match.score, match.item


def _add_behaviour(
    matcher: BehaviourMatcher,
    found: dict[_Part, Findings],
    codes: dict[_Part, str],
    pairs: Pairs,
    sandbox: Sandbox,
    result: Examined,
) -> None:
    """Run each distinct piece of code once, and add its matches to the hits of its parts."""
    numbers: dict[tuple[str, str, frozenset[int], frozenset[int]], int] = {}
    owners: dict[int, list[tuple[_Part, Piece]]] = defaultdict(list)
    for part, each in found.items():
        # Every level that runs code removes these anyway.
        if any(hit.level in (FUNCTION, CANONICAL) for hit in each.hits):
            result.counts["copies_not_run"] += 1
            continue
        own_input, shared = pairs.of(codes[part]) if part in codes else ("", frozenset[int]())
        whole = [Piece(part[0][0], 0, len(codes[part]), codes[part])] if part in codes else []
        alike = frozenset(hit.item for hit in each.hits)
        for piece in each.pieces or whole:
            number = numbers.setdefault((piece.code, own_input, alike, shared), len(numbers))
            owners[number].append((part, piece))
    matches, not_run = matcher.match(
        {number: (code, own_input) for (code, own_input, _, _), number in numbers.items()},
        {(number, item) for (_, _, alike, _), number in numbers.items() for item in alike},
        {(number, item) for (_, _, _, shared), number in numbers.items() for item in shared},
        sandbox,
    )
    for match in matches:
        for part, piece in owners[match.piece]:
            text = dict(part)[piece.field]
            span = function_span(text, match.name, piece.start, piece.end)
            hit = Hit(match.item, BEHAVIOUR, match.score, piece.field, *span)
            found[part] = found[part]._replace(hits=[*found[part].hits, hit])
    result.counts.update(run=len(numbers) - not_run, not_run=not_run)
    result.coverage = matcher.coverage
