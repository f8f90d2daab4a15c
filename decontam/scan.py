"""Find every match of every distinct function in a file, a block of functions at a time."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice, tee
from pathlib import Path

import numpy as np

from cruxtune.core.progress import progress
from cruxtune.core.samples import read_user_samples
from cruxtune.core.types import Rejection
from cruxtune.decontam.behaviour import BehaviourMatcher
from cruxtune.decontam.likeness import TextMatcher, fingerprint_all
from cruxtune.decontam.matches import Item, Match, Matches, as_array
from cruxtune.decontam.store import MatchStore
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

BLOCK = 2000

_Blocks = Iterator[tuple[int, list[str]]]


class Functions:
    """Numbers the distinct functions of a file, and holds only a hash of each."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._last: tuple[str | None, int] = None, 0

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, code: str) -> int:
        if code != self._last[0]:
            digest = blake2b(code.encode(errors="surrogatepass"), digest_size=15).digest()
            self._last = code, self._numbers.setdefault(digest, len(self._numbers))
        return self._last[1]

    def distinct(self, codes: Iterable[str]) -> Iterator[str]:
        """Each code when it first appears, in this pass over the file or in any other."""
        count = 0
        for code in codes:
            if self.number(code) == count:
                count += 1
                yield code

    def ranks(self) -> Matches:
        """An order that breaks ties between functions whatever order the rows came in."""
        return np.array(list(self._numbers), "S15").argsort().argsort()


@dataclass(frozen=True)
class Scan:
    functions: Functions
    ranks: Matches
    matches: Matches
    unparsed: int
    behaviour: dict[str, int] | None
    """How much could be run, if the scan went as far as `behaviour`."""


def read_codes(source: str | Path) -> Iterator[str]:
    rows = read_user_samples(source, code_only=True)
    return (row[1].code for row in rows if not isinstance(row, Rejection))


def scan(
    source: str | Path, items: Sequence[Item], store: MatchStore, sandbox: Sandbox, *, run: bool
) -> Scan:
    """Compare the text of every function, and `run` it too if asked. Stored blocks are skipped."""
    functions = Functions()
    with progress("Comparing functions", None) as advance:
        _compare_texts(_blocks(source, functions, advance), items, store, sandbox)
    numbers = range(-(-len(functions) // BLOCK))
    if run and not all(store.has("behaviour", number) for number in numbers):
        log.info("Finding probes for %s benchmark items.", f"{len(items):,}")
        matcher = BehaviourMatcher(items, sandbox)
        with progress("Running functions", len(functions)) as advance:
            _compare_behaviour(_blocks(source, functions, advance), matcher, store)
    parts, counts = [], Counter[str]()
    for kind in ("text", "behaviour") if run else ("text",):
        for number in numbers:
            block = store.read(kind, number)
            parts.append(as_array(block["matches"]))
            counts.update(block["counts"])
    behaviour = {**block["coverage"], "not_run": counts["not_run"]} if run else None
    return Scan(functions, functions.ranks(), np.concatenate(parts), counts["unparsed"], behaviour)


def _blocks(source: str | Path, functions: Functions, advance: Callable[[int], object]) -> _Blocks:
    codes = functions.distinct(read_codes(source))
    for number, block in enumerate(iter(lambda: list(islice(codes, BLOCK)), [])):
        yield number, block
        advance(len(block))


def _compare_texts(
    blocks: _Blocks, items: Sequence[Item], store: MatchStore, sandbox: Sandbox
) -> None:
    # The workers fingerprint later blocks while this process matches an earlier one.
    pending, ahead = tee(block for block in blocks if not store.has("text", block[0]))
    fingerprints = fingerprint_all((code for _, codes in ahead for code in codes), sandbox)
    matcher = None
    for number, codes in pending:
        matcher = matcher or TextMatcher(items, sandbox)
        found = list(islice(fingerprints, len(codes)))
        matches = matcher.match(number * BLOCK, codes, found)
        counts = {"unparsed": sum(each[-1].name is None for each in found)}
        store.write("text", number, {"matches": matches, "counts": counts})


def _compare_behaviour(blocks: _Blocks, matcher: BehaviourMatcher, store: MatchStore) -> None:
    for number, codes in blocks:
        if not store.has("behaviour", number):
            alike = [Match(*fields) for fields in store.read("text", number)["matches"]]
            matches, not_run = matcher.match(number * BLOCK, codes, alike)
            block = {"matches": matches, "counts": {"not_run": not_run}}
            store.write("behaviour", number, {**block, "coverage": matcher.coverage})
