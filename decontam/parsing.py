"""Find and fingerprint the code of rows. It runs in the sandbox, as a text can exhaust a parser."""

import gc
import time
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from cruxtune.decontam.corpus.finder import Code, Unit, find_code, programs
from cruxtune.decontam.corpus.screening import MOST_INLINED, Items
from cruxtune.decontam.corpus.statements import Block
from cruxtune.decontam.fingerprints import (
    SECONDS_PER_PROGRAM,
    canonical_fingerprint,
    token_fingerprint,
)
from cruxtune.programs.canonical.form import Scope, function_forms
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

SECONDS_PER_ROW = 2 * SECONDS_PER_PROGRAM

_ROWS_AT_ONCE = 64
_SECONDS_TOGETHER = 1.0
_Input = TypeVar("_Input")
_Result = TypeVar("_Result")


class Candidate(NamedTuple):
    """The fingerprint of some code, and its place in the text."""

    start: int
    end: int
    kind: str
    """`function`, `script`, `broken`, or `member` for a function that is part of something."""
    tree: str
    shingles: list[int]


class Parsed(NamedTuple):
    """What was found in one text."""

    candidates: list[Candidate]
    pieces: list[tuple[int, int, str]]
    has_code: bool
    partial: bool


class _Job(NamedTuple):
    unit: Unit
    kind: str
    scope: Scope


def parse_rows(payload: dict[str, Any]) -> list[list[Parsed]]:
    """A driver: what each text of each row holds."""
    gc.disable()  # Terms hold no cycles, and the process ends with the batch.
    warnings.simplefilter("ignore")  # or each parse would have to
    items = Items(frozenset(payload["vocabulary"]), payload["most_lines"])
    rows = payload["rows"]
    groups = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    return [row for group in groups for row in _parse_group(group, items, payload["pieces"])]


class _Clock:
    """The CPU time that some steps may take together."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds

    def run(self, step: Callable[..., _Result], *arguments: object) -> _Result | None:
        """None if the step takes too long, or meets code that is nested too deeply."""
        if self._left < 0.001:
            return None
        start = time.process_time()
        try:
            with cpu_limit(min(self._left, SECONDS_PER_PROGRAM)):
                return step(*arguments)
        except (OutOfTime, RecursionError, MemoryError):
            return None
        finally:
            self._left -= time.process_time() - start


def _parse_group(rows: list[list[str]], items: Items, pieces: bool) -> list[list[Parsed]]:
    """Each step is taken for all rows in turn, which is a sixth quicker than row by row."""
    clocks = (_Clock(SECONDS_PER_ROW) for _ in rows)
    texts = [(text, clock) for row, clock in zip(rows, clocks, strict=True) for text in row]
    codes = _each(lambda some: [find_code(text, items) for text in some], texts)
    jobs = [_jobs(code) if code else [] for code in codes]
    timed = [(job, clock) for own, (_, clock) in zip(jobs, texts, strict=True) for job in own]
    found = iter(_each(_candidates, timed))
    parsed = [
        _parsed(text, code, zip(own, found, strict=False), clock, pieces=pieces)
        for (text, clock), code, own in zip(texts, codes, jobs, strict=True)
    ]
    each = iter(parsed)
    return [list(islice(each, len(row))) for row in rows]


def _each(
    step: Callable[[list[_Input]], list[_Result]], inputs: list[tuple[_Input, _Clock]]
) -> list[_Result | None]:
    """`step` on all inputs. If one is slow or too deep, on each alone, on the time of its row."""
    if together := _Clock(_SECONDS_TOGETHER).run(step, [each for each, _ in inputs]):
        return list(together)
    alone = (clock.run(step, [each]) for each, clock in inputs)
    return [results[0] if results else None for results in alone]


def _jobs(code: Code) -> list[_Job]:
    """Short ones first, so that a slow function cannot hide the others."""
    scope = Scope(code.statements, MOST_INLINED if code.is_source_file else None)
    jobs = []
    for unit in sorted(code.units, key=lambda unit: unit.end - unit.start):
        is_member = unit.kind == "method" or (code.is_source_file and unit.kind == "function")
        own_scope = scope.without_variables if unit.kind == "script" else scope
        jobs.append(_Job(unit, "member" if is_member else unit.kind, own_scope))
    return jobs


def _candidates(jobs: list[_Job]) -> list[list[Candidate]]:
    forms = iter(function_forms([(each, job.scope) for job in jobs for each in job.unit.readings]))
    return [
        [
            Candidate(*unit[:2], kind, *canonical_fingerprint(form)[1:])
            for form in islice(forms, len(unit.readings))
        ]
        for unit, kind, _ in jobs
    ]


def _parsed(
    text: str,
    code: Code | None,
    results: Iterable[tuple[_Job, list[Candidate] | None]],
    clock: _Clock,
    *,
    pieces: bool,
) -> Parsed:
    if code is None:
        return Parsed([], [], has_code=False, partial=True)
    broken = clock.run(_all_by_tokens, text, code.broken) if code.broken else []
    candidates, partial = broken or [], broken is None
    for (unit, _, _), found in results:
        partial |= found is None
        candidates += found or filter(None, [clock.run(_by_tokens, text, unit.start, unit.end)])
    runnable = clock.run(lambda: list(programs(text))) if pieces else []
    has_code = bool(code.is_source_file or code.units or code.broken)
    return Parsed(candidates, runnable or [], has_code, partial or runnable is None)


def _all_by_tokens(text: str, blocks: list[Block]) -> list[Candidate]:
    return [_by_tokens(text, block.start, block.end) for block in blocks]


def _by_tokens(text: str, start: int, end: int) -> Candidate:
    return Candidate(start, end, "broken", *token_fingerprint(text[start:end])[1:])
