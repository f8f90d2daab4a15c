"""The levels that only read code: `pair`, `function`, `ngram`, `canonical` and `minhash`."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee

from cruxtune.core.config.decontam import LOWEST_THRESHOLD
from cruxtune.core.types import Sample
from cruxtune.decontam.fingerprints import (
    SECONDS_PER_PROGRAM,
    Fingerprint,
    fingerprint_batch,
    main_fingerprint,
    token_fingerprint,
)
from cruxtune.decontam.matches import CANONICAL, FUNCTION, MINHASH, NGRAM, Item, Match
from cruxtune.decontam.minhash import SimilarityIndex
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.pool import Limits, Sandbox

NGRAM_WORDS = 10
"""Texts that share 13 words in a row also share 10, so one length serves both usual rules."""

_BATCH = 800
"""A fresh process is slow at first, until its caches fill."""
_PIECES = 30
"""A failed batch is split into this many. Bisection would use up the time limit ten times."""
_LIMITS = Limits(cpu_seconds=4 * SECONDS_PER_PROGRAM, output_bytes=256 << 20)


def fingerprint_all(
    codes: Iterable[str], sandbox: Sandbox, size: int = _BATCH
) -> Iterator[list[Fingerprint]]:
    """The fingerprints of each code, in order. No code is run."""
    source = iter(codes)
    sent, batches = tee(iter(lambda: list(islice(source, size)), []))
    outcomes = sandbox.map(fingerprint_batch, sent, _LIMITS, ahead=4 * sandbox.workers)
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "ok":
            yield from ([Fingerprint(*fields) for fields in found] for found in outcome.value)
        elif len(batch) == 1:
            yield [token_fingerprint(batch[0])]
        else:
            # One program has ended the batch, and must cost the others nothing.
            yield from fingerprint_all(batch, sandbox, -(-len(batch) // _PIECES))


class TextMatcher:
    """The benchmark's items, indexed for every level that reads code."""

    def __init__(self, items: Sequence[Item], everything: Iterable[list[Fingerprint]]) -> None:
        self._texts: dict[str, list[int]] = defaultdict(list)
        self._grams: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._trees: dict[str, list[int]] = defaultdict(list)
        self._gram_counts: list[int] = []
        canonical, plain = [], []
        samples = [item.sample for item in items]
        for index, (sample, found) in enumerate(zip(samples, everything, strict=True)):
            self._texts[plain_text(sample.code)].append(index)
            grams = set(_word_grams(sample.code))
            self._gram_counts.append(len(grams))
            for gram in grams:
                self._grams[gram].append(index)
            main = main_fingerprint(found, sample.function_name)
            if main.name is not None:
                self._trees[main.tree].append(index)
            canonical.append(main.shingles)
            plain.append(token_fingerprint(sample.code).shingles)
        self._count = len(items)
        self._index = SimilarityIndex(canonical + plain, LOWEST_THRESHOLD)

    def match(
        self, first: int, codes: Sequence[str], fingerprints: Sequence[list[Fingerprint]]
    ) -> list[Match]:
        """Every match of the functions that are numbered from `first`."""
        matches = [
            Match(first + place, *match)
            for place, (code, found) in enumerate(zip(codes, fingerprints, strict=True))
            for match in self._exact(code, found)
        ]
        owners = [place for place, found in enumerate(fingerprints) for _ in found]
        shingles = [fingerprint.shingles for fingerprint in chain.from_iterable(fingerprints)]
        return matches + [
            Match(first + owners[query], member % self._count, MINHASH, similarity)
            for query, member, similarity in self._index.neighbours(shingles)
        ]

    def _exact(self, code: str, found: list[Fingerprint]) -> Iterator[tuple[int, int, float]]:
        for item in self._texts.get(plain_text(code), ()):
            yield item, FUNCTION, 1.0
        if shared := self._grams.keys() & _word_grams(code):
            for item, count in Counter(i for gram in shared for i in self._grams[gram]).items():
                yield item, NGRAM, count / self._gram_counts[item]
        for fingerprint in found:
            for item in self._trees.get(fingerprint.tree, ()):
                yield item, CANONICAL, 1.0


def is_same_pair(sample: Sample, item: Sample) -> bool:
    """Whether two samples of one function have the same input, however it is spaced or quoted."""
    if not (sample.input or sample.output):
        return False
    calls = parse_arguments(sample.input), parse_arguments(item.input)
    if calls[0] and calls[1]:
        return ast.dump(calls[0]) == ast.dump(calls[1])
    return sample.input.strip() == item.input.strip()


def plain_text(code: str) -> str:
    """`code` without blank lines and without spaces at the ends of lines."""
    return "\n".join(filter(None, map(str.rstrip, code.split("\n"))))


def _word_grams(code: str) -> Iterator[tuple[str, ...]]:
    words = code.split()
    return zip(*(words[start:] for start in range(NGRAM_WORDS)), strict=False)
