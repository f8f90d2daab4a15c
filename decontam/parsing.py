"""Find and fingerprint the code of rows. It runs in the sandbox, as a text can exhaust a parser."""

import gc
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from cruxtune.decontam.corpus.finder import Code, Unit, find_code, programs
from cruxtune.decontam.corpus.screening import MOST_INLINED
from cruxtune.decontam.corpus.statements import Block
from cruxtune.decontam.fingerprints import (
    SECONDS_PER_PROGRAM,
    canonical_fingerprint,
    token_fingerprint,
)
from cruxtune.programs.canonical.form import Scope, canonical_form
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

SECONDS_PER_ROW = 2 * SECONDS_PER_PROGRAM

_ROWS_AT_ONCE = 32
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


def parse_rows(payload: dict[str, Any]) -> list[list[Parsed]]:
    """A driver: what each text of each row holds."""
    gc.disable()  # Terms hold no cycles, and the process ends with the batch.
    vocabulary = frozenset(payload["vocabulary"])
    rows, parsed = payload["rows"], []
    # Taking one step for many rows, and then the next, is a tenth quicker than row by row.
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        group = [(texts, _Clock()) for texts in rows[start : start + _ROWS_AT_ONCE]]
        found = [[clock.run(find_code, t, vocabulary) for t in texts] for texts, clock in group]
        for (texts, clock), codes in zip(group, found, strict=True):
            each = zip(texts, codes, strict=True)
            parsed.append([_parse(*pair, clock, pieces=payload["pieces"]) for pair in each])
    return parsed


class _Clock:
    """The CPU time that one row may take."""

    def __init__(self) -> None:
        self._left = SECONDS_PER_ROW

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


def _parse(text: str, code: Code | None, clock: _Clock, *, pieces: bool) -> Parsed:
    if code is None:
        return Parsed([], [], has_code=False, partial=True)
    scope = Scope(code.statements, MOST_INLINED if code.is_source_file else None)
    broken = clock.run(_all_by_tokens, text, code.broken) if code.broken else []
    candidates, partial = broken or [], broken is None
    # Short ones first, so that a slow function cannot hide the others.
    for unit in sorted(code.units, key=lambda unit: unit.end - unit.start):
        found = clock.run(_candidates, unit, scope, code.is_source_file)
        partial |= found is None
        candidates += found or filter(None, [clock.run(_by_tokens, text, unit.start, unit.end)])
    runnable = clock.run(lambda: list(programs(text))) if pieces else []
    has_code = bool(code.is_source_file or code.units or code.broken)
    return Parsed(candidates, runnable or [], has_code, partial or runnable is None)


def _candidates(unit: Unit, scope: Scope, in_source_file: bool) -> list[Candidate]:
    is_member = unit.kind == "method" or (in_source_file and unit.kind == "function")
    kind = "member" if is_member else unit.kind
    if unit.kind == "script":
        scope = scope.without_variables()
    forms = (canonical_form(function, scope) for function in unit.readings)
    return [Candidate(*unit[:2], kind, *canonical_fingerprint(form)[1:]) for form in forms]


def _all_by_tokens(text: str, blocks: list[Block]) -> list[Candidate]:
    return [_by_tokens(text, block.start, block.end) for block in blocks]


def _by_tokens(text: str, start: int, end: int) -> Candidate:
    return Candidate(start, end, "broken", *token_fingerprint(text[start:end])[1:])
