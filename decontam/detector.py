"""Find benchmark items in the texts of rows, at every level that runs no code."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, tee
from typing import Any, NamedTuple, Self

from cruxtune.decontam.copies import CopyIndex
from cruxtune.decontam.corpus.screening import MOST_RUN, Items
from cruxtune.decontam.corpus.unwrapping import Unwrapped, is_prose, unwrap
from cruxtune.decontam.corpus.view import View
from cruxtune.decontam.fingerprint_pool import fingerprint_all
from cruxtune.decontam.matches import Copy, Findings, Hit, Item, Piece
from cruxtune.decontam.parsing import SECONDS_PER_ROW, Candidate, Parsed, parse_rows
from cruxtune.decontam.resemblance import FormIndex
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

MOST_PARSED = 2_000_000
"""Characters of a row that are parsed."""

_BATCH_ROWS = 4000
_BATCH_CHARACTERS = 4_000_000
_BATCH_CODE = 1_000_000
"""A fresh process is slow at first, until its caches fill."""
_ITEMS_AT_ONCE = 400
"""Of the benchmark, so that indexing it uses more than one core."""
_PARTS = 30
"""A failed batch is split into this many. Bisection would use up the time limit ten times."""
_LIMITS = Limits(cpu_seconds=2 * SECONDS_PER_ROW, memory_mib=2048, output_bytes=256 << 20)
_GIVEN_UP = Parsed([], [], has_code=False, partial=True)

_Codes = tuple[str, ...]
"""The texts of a row that go to the parser."""


class _Text(NamedTuple):
    """A text after the cheap checks."""

    copies: list[Copy]
    views: list[View]
    """Those that may be code."""
    complete: bool


class _Row(NamedTuple):
    texts: dict[str, _Text]
    """By field, those with a copy or a sign of code."""
    codes: _Codes


_PLAIN_ROW, _NOTHING = _Row({}, ()), Findings([], [])


class Detector:
    """The benchmark's items, indexed. It can be pickled, and used in several processes."""

    def __init__(self, items: Sequence[Item], sandbox: Sandbox | None = None) -> None:
        self.items = items
        self._own: tuple[int, Sandbox] | None = None
        samples = [item.sample for item in items]
        codes = [sample.code for sample in samples]
        fingerprints = fingerprint_all(codes, sandbox or self._sandbox(), _ITEMS_AT_ONCE)
        self._forms = FormIndex(samples, fingerprints)
        self._copies = CopyIndex(codes)
        vocabulary, most_lines = Items.of(codes)
        self._screen = {"vocabulary": sorted(vocabulary), "most_lines": most_lines}

    def examine(
        self,
        rows: Iterable[Mapping[str, str]],
        sandbox: Sandbox | None = None,
        *,
        pieces: bool = False,
    ) -> Iterator[Findings]:
        """The findings of each row, in order. A row maps the names of its fields to their texts.

        Code is parsed in `sandbox`, or in one that the detector starts. With `pieces`, the findings
        include that code.
        """
        sandbox = sandbox or self._sandbox()
        # The parser works ahead only while batches have code, or prose would pile up in memory.
        for has_code, group in groupby(self._batches(rows), key=lambda batch: bool(batch[1])):
            batches, ahead = tee(group)
            jobs = (codes for _, codes in ahead)
            replies = self._parse(jobs, sandbox, pieces=pieces) if has_code else ([] for _ in jobs)
            for (batch, codes), reply in zip(batches, replies, strict=True):
                parsed = dict(zip(codes, reply, strict=True))
                similar = self._compare(parsed)
                for row in batch:
                    found = parsed.get(row.codes, []), similar.get(row.codes, [])
                    yield _findings(row, *found) if row.texts else _NOTHING

    def close(self) -> None:
        if self._own and self._own[0] == os.getpid():
            self._own[1].close()
        self._own = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_own": None}

    def _sandbox(self) -> Sandbox:
        if self._own is None or self._own[0] != os.getpid():
            self._own = os.getpid(), Sandbox(1)
        return self._own[1]

    def _batches(
        self, rows: Iterable[Mapping[str, str]]
    ) -> Iterator[tuple[list[_Row], list[_Codes]]]:
        """Rows after the cheap checks, with their distinct codes."""
        source = iter(rows)
        while True:
            taken, unwrapped = _take_batch(source)
            if not taken:
                return
            found, batch = self._check(unwrapped), []
            for fields in taken:
                texts = {name: found[text] for name, text in fields.items() if text in found}
                batch.append(_Row(texts, _codes(texts.values())) if texts else _PLAIN_ROW)
            yield batch, list(dict.fromkeys(row.codes for row in batch if row.codes))

    def _check(self, texts: Mapping[str, Unwrapped | None]) -> dict[str, _Text]:
        """The texts that have a copy or a sign of code, or that may have."""
        prose = [text for text, views in texts.items() if views is None]
        copies = zip(prose, self._copies.find(prose, may_define=False), strict=True)
        found = {text: _Text(own, [], True) for text, own in copies if own}
        unwrapped = {text: views for text, views in texts.items() if views}
        in_views = iter(
            self._copies.find([v.text for u in unwrapped.values() for v in u.code + u.others])
        )
        for text, (code, others, complete) in unwrapped.items():
            own = [
                (item, level, score, view.original(start), view.original(end))
                for view in code + others
                for item, level, score, start, end in next(in_views)
            ]
            if own or code or not complete:
                found[text] = _Text(own, code, complete)
        return found

    def _parse(
        self, jobs: Iterable[list[_Codes]], sandbox: Sandbox, *, pieces: bool
    ) -> Iterator[list[list[Parsed]]]:
        asked, sent = tee(jobs)
        payloads = ({"rows": job, "pieces": pieces, **self._screen} for job in sent)
        outcomes = sandbox.map(parse_rows, payloads, _LIMITS, ahead=2 * sandbox.workers - 1)
        for job, outcome in zip(asked, outcomes, strict=True):
            if outcome.status == "ok":
                yield _read_reply(outcome)
            elif len(job) == 1:
                yield [[_GIVEN_UP] * len(job[0])]
            else:
                # One row has ended the batch, and must cost the others nothing.
                size = -(-len(job) // _PARTS)
                parts = (job[start : start + size] for start in range(0, len(job), size))
                yield [row for part in self._parse(parts, sandbox, pieces=pieces) for row in part]

    def _compare(self, parsed: Mapping[_Codes, list[Parsed]]) -> dict[_Codes, list[list[Copy]]]:
        """The matches in each text of each row."""
        everything = [
            (text, candidate)
            for codes, found in parsed.items()
            for text, each in zip(codes, found, strict=True)
            for candidate in each.candidates
        ]
        matches = iter(self._forms.find(everything))
        return {
            codes: [[copy for _ in each.candidates for copy in next(matches)] for each in found]
            for codes, found in parsed.items()
        }


def _take_batch(
    rows: Iterator[Mapping[str, str]],
) -> tuple[list[Mapping[str, str]], dict[str, Unwrapped | None]]:
    """The next rows, and the views of each of their texts that is not just prose."""
    taken, texts = [], dict[str, Unwrapped | None]()
    characters = code = 0
    for fields in rows:
        taken.append(fields)
        for text in fields.values():
            if text not in texts:
                views = texts[text] = None if is_prose(text) else unwrap(text)
                characters += len(text)
                code += sum(len(view.text) for view in views.code) if views else 0
        if len(taken) == _BATCH_ROWS or characters > _BATCH_CHARACTERS or code > _BATCH_CODE:
            break
    return taken, texts


def _codes(texts: Iterable[_Text]) -> _Codes:
    codes, room = [], MOST_PARSED
    for text in texts:
        for view in text.views:
            codes.append(view.text[:room])
            room -= len(codes[-1])
    return tuple(codes)


def _read_reply(outcome: Outcome) -> list[list[Parsed]]:
    return [
        [Parsed([Candidate(*each) for each in found], *rest) for found, *rest in row]
        for row in outcome.value
    ]


def _findings(row: _Row, parsed: list[Parsed], similar: list[list[Copy]]) -> Findings:
    hits = [Hit(*copy[:3], name, *copy[3:]) for name, t in row.texts.items() for copy in t.copies]
    partial = not all(text.complete for text in row.texts.values())
    pieces: dict[str, Piece] = {}
    views = [(name, view) for name, text in row.texts.items() for view in text.views]
    for (name, view), code, found, copies in zip(views, row.codes, parsed, similar, strict=True):
        partial |= found.partial or len(code) < len(view.text)
        hits += [Hit(*copy[:3], name, *map(view.original, copy[3:])) for copy in copies]
        for start, end, source in found.pieces:
            pieces.setdefault(source, Piece(name, view.original(start), view.original(end), source))
    best = {hit[:2]: hit for hit in sorted(hits, key=lambda hit: (hit.score, hit.start - hit.end))}
    has_code = any(found.has_code for found in parsed)
    unparsed = _has_broken_code(views, parsed)
    runs = list(accumulate((source.count("def ") or 1 for source in pieces), initial=0))
    to_run = list(pieces.values())[: bisect_left(runs, MOST_RUN)]
    partial |= runs[-1] > MOST_RUN
    return Findings(sorted(best.values()), to_run, has_code, unparsed, partial)


def _has_broken_code(views: list[tuple[str, View]], parsed: list[Parsed]) -> bool:
    """A function that is broken in one view may be whole once its wrapping is off."""
    if not any(c.kind == "broken" for found in parsed for c in found.candidates):
        return False
    marks = []
    for (name, view), found in zip(views, parsed, strict=True):
        faults = [c for c in found.candidates if c.kind == "broken"]
        repaired = {c.start for c in faults}
        sound = (c for c in found.candidates if c.start not in repaired and c.kind != "script")
        marks += [(name, view.original(c.start), 0, view.original(c.end)) for c in sound]
        marks += [(name, view.original(c.start), 1, 0) for c in faults]
    covered = "", 0
    for name, start, is_fault, end in sorted(marks):
        if is_fault and (name, start) >= covered:
            return True
        covered = max(covered, (name, end))
    return False
