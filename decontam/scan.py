"""Find every match of every distinct function in a file, a block of functions at a time."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, islice, tee

import numpy as np

from cruxtune.core.files import hash_value
from cruxtune.core.progress import progress
from cruxtune.decontam.behaviour.item_inputs import inputs_hash
from cruxtune.decontam.behaviour.level import BehaviourMatcher
from cruxtune.decontam.matches import CANONICAL, FUNCTION, Item, Match, Matches, as_array
from cruxtune.decontam.spool import Spool
from cruxtune.decontam.store import MatchStore, block_name
from cruxtune.decontam.text_levels import TextMatcher, fingerprint_all
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

_Blocks = Iterator[tuple[int, list[str]]]
_LONGEST_INPUT = 500
_SHORTEST_PAIR = 12
"""Characters. Any function may have a pair such as `[]` and `0`."""
_KEYWORD = re.compile(r"^[^\W\d]\w*=")
_DROP_SPACES_AND_QUOTES = str.maketrans("", "", " '\"")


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
        """Each code when it first appears."""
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


@dataclass(frozen=True)
class _Pairs:
    """What the `behaviour` level takes from the rows' inputs and outputs."""

    inputs: list[str]
    """The longest input of each function."""
    shared: set[tuple[int, int]]
    """(function, item), where a row of the function has the item's input and output."""


def scan(
    spool: Spool, items: Sequence[Item], store: MatchStore, sandbox: Sandbox, *, run: bool
) -> Scan:
    """Compare the text of every function, and `run` it too if asked. Stored blocks are skipped."""
    functions = Functions()
    with progress("Comparing functions", None) as advance:
        blocks = _blocks(spool.fill(functions.number), store.block, advance)
        texts = _compare_texts(blocks, items, store, sandbox)
    # Behaviour depends on the inputs and outputs too, which may be in any row.
    rows_hash = hash_value([spool.hash(), inputs_hash(items)]) if run else ""
    runs = [block_name("behaviour", number, rows_hash) for number in range(len(texts)) if run]
    if not all(map(store.has, runs)):
        log.info("Finding probes for %s benchmark items.", f"{len(items):,}")
        matcher, pairs = BehaviourMatcher(items, sandbox), _read_pairs(spool, functions, items)
        with progress("Running functions", len(functions)) as advance:
            blocks = _blocks(spool.codes(), store.block, advance)
            _compare_behaviour(blocks, texts, runs, matcher, pairs, store, sandbox)
    parts, counts = [], Counter[str]()
    for name in texts + runs:
        block = store.read(name)
        parts.append(as_array(block["matches"]))
        counts.update(block["counts"])
    behaviour = {**block["coverage"], "not_run": counts["not_run"]} if run else None
    return Scan(functions, functions.ranks(), np.concatenate(parts), counts["unparsed"], behaviour)


def _blocks(codes: Iterator[str], size: int, advance: Callable[[int], object]) -> _Blocks:
    for number, block in enumerate(iter(lambda: list(islice(codes, size)), [])):
        yield number, block
        advance(len(block))


def _compare_texts(
    blocks: _Blocks, items: Sequence[Item], store: MatchStore, sandbox: Sandbox
) -> list[str]:
    """Store the blocks that are missing, and return the names of all."""
    names: list[str] = []

    def missing() -> _Blocks:
        for number, codes in blocks:
            names.append(block_name("text", number, hash_value(codes)))
            if not store.has(names[number]):
                yield number, codes

    # The workers fingerprint later blocks while this process indexes the items or matches a block.
    pending, ahead = tee(missing())
    benchmark_codes = (item.sample.code for item in items)
    training_codes = (code for _, codes in ahead for code in codes)
    fingerprints = fingerprint_all(chain(benchmark_codes, training_codes), sandbox)
    matcher = None
    for number, codes in pending:
        matcher = matcher or TextMatcher(items, islice(fingerprints, len(items)))
        found = list(islice(fingerprints, len(codes)))
        matches = matcher.match(number * store.block, codes, found)
        counts = {"unparsed": sum(each[-1].name is None for each in found)}
        store.write(names[number], {"matches": matches, "counts": counts})
    return names


def _compare_behaviour(
    blocks: _Blocks,
    texts: Sequence[str],
    runs: Sequence[str],
    matcher: BehaviourMatcher,
    pairs: _Pairs,
    store: MatchStore,
    sandbox: Sandbox,
) -> None:
    for number, codes in blocks:
        if store.has(runs[number]):
            continue
        known = [Match(*fields) for fields in store.read(texts[number])["matches"]]
        # Every level that runs code removes these anyway.
        settled = {match.function for match in known if match.level in (FUNCTION, CANONICAL)}
        functions = {
            function: (code, pairs.inputs[function])
            for function, code in enumerate(codes, number * store.block)
            if function not in settled
        }
        alike = {(match.function, match.item) for match in known}
        matches, not_run = matcher.match(functions, alike, pairs.shared, sandbox)
        block = {"matches": matches, "counts": {"not_run": not_run}, "coverage": matcher.coverage}
        store.write(runs[number], block)


def _read_pairs(spool: Spool, functions: Functions, items: Sequence[Item]) -> _Pairs:
    by_output = defaultdict(list)
    for index, item in enumerate(items):
        output = item.sample.output.translate(_DROP_SPACES_AND_QUOTES)
        if output and len(output + item.sample.input) >= _SHORTEST_PAIR:
            by_output[output].append(index)
    pairs = _Pairs([""] * len(functions), set())
    for function, sample in spool.samples():
        text = sample.input
        if (len(known := pairs.inputs[function]), known) < (len(text), text):
            pairs.inputs[function] = text if len(text) <= _LONGEST_INPUT else known
        for index in by_output.get(sample.output.translate(_DROP_SPACES_AND_QUOTES), ()):
            if _normalised_input(text) == _normalised_input(items[index].sample.input):
                pairs.shared.add((function, index))
    return pairs


@lru_cache(maxsize=4096)
def _normalised_input(text: str) -> list[str]:
    """An input without its spacing, its quotes, and the names and order of its arguments."""
    pieces = text.translate(_DROP_SPACES_AND_QUOTES).removesuffix(",").split(",")
    return sorted(_KEYWORD.sub("", piece) for piece in pieces)
