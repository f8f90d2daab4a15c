"""The level `ngram`: runs of words that a text shares with a benchmark item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cruxtune.decontam.matches import NGRAM, Copy

NGRAM_WORDS = 10
"""Texts that share 13 words in a row also share 10, so one length serves both usual rules."""

_Gram = tuple[str, ...]
_Run = tuple[int, int, int]
"""The number of its first word, and its start and end in the text."""

_LETTER = re.compile(r"[^\W\d]")
_WIDE_SPACES = [space for space in map(chr, range(128, 0x3001)) if space.isspace()]
_MIX = np.uint64(0x9E3779B97F4A7C15)
_TABLE_BITS = 18
_AT_ONCE = 200_000
"""Characters. The arrays for many more no longer fit in a processor's cache."""


class NgramIndex:
    """The runs of words in the benchmark's items.

    Splitting a corpus into words is slow. So runs are first looked up by their words' initials,
    for many texts at once, and only those that pass are split.
    """

    def __init__(self, codes: Iterable[str]) -> None:
        self._items: dict[_Gram, list[int]] = defaultdict(list)
        self.sizes: list[int] = []
        """How many distinct runs each item has."""
        for item, words in enumerate(map(str.split, codes)):
            runs = zip(*(words[start:] for start in range(NGRAM_WORDS)), strict=False)
            # Any text may count from 1 to 10.
            grams = {gram for gram in runs if _LETTER.search("".join(gram))}
            self.sizes.append(len(grams))
            for gram in grams:
                self._items[gram].append(item)
        _, keys = _keyed_runs(list(map(" ".join, self._items)))
        self._keys = np.unique(keys[::NGRAM_WORDS])
        self._table = np.zeros(1 << _TABLE_BITS, bool)
        self._table[_slots(self._keys)] = True

    def find(self, texts: Sequence[str]) -> dict[int, list[Copy]]:
        """The matches of each text that has any, by its place."""
        first: dict[int, dict[_Gram, _Run]] = defaultdict(dict)
        for place, word, start, end in self._likely_runs(texts):
            run = texts[place][start:end].rstrip()
            if (gram := tuple(run.split())) in self._items:
                first[place].setdefault(gram, (word, start, start + len(run)))
        return {place: list(self._copies(runs)) for place, runs in first.items()}

    def _likely_runs(self, texts: Sequence[str]) -> Iterator[list[int]]:
        """Each run with an item's initials: the place of its text, and then as a `_Run`."""
        offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
        cuts = np.flatnonzero(np.diff(offsets[:-1] // _AT_ONCE, prepend=-1)).tolist()
        for low, high in pairwise([*cuts, len(texts)]):
            starts, keys = _keyed_runs(texts[low:high])
            words = np.flatnonzero(self._table.take(_slots(keys)))
            nearest = self._keys.take(np.searchsorted(self._keys, keys[words]), mode="clip")
            words = words[nearest == keys[words]]
            spans = starts[np.c_[words, words + NGRAM_WORDS]] + offsets[low]
            places = np.searchsorted(offsets, spans[:, 0], "right") - 1
            yield from np.c_[places, words, spans - offsets[places, None]].tolist()

    def _copies(self, runs: dict[_Gram, _Run]) -> Iterator[Copy]:
        by_item = defaultdict(list)
        for gram, run in runs.items():
            for item in self._items[gram]:
                by_item[item].append(run)
        for item, shared in by_item.items():
            yield item, NGRAM, len(shared) / self.sizes[item], *_longest_stretch(shared)


def _keyed_runs(texts: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """Where each word of the joined texts starts, and a hash of the initials of each run.

    The words are those of `str.split`, and one more that ends the last run.
    """
    joined = np.frombuffer(b" ".join([b"", *map(_one_byte_each, texts), b"."]), np.uint8)
    # Control characters other than 9 to 13 and 28 to 31 are no spaces. Subtraction wraps round.
    in_word = (joined > ord(" ")) | (joined < 9) | (joined - 14 < 14)
    starts = np.flatnonzero(in_word[1:] > in_word[:-1])
    if (count := len(starts) - NGRAM_WORDS) < 1:
        return starts, np.empty(0, np.uint64)
    # Each number is eight initials, and overlaps the next in seven.
    eights = np.ndarray(len(starts) - 7, np.uint64, joined[1:].take(starts), strides=1)
    keys = eights[:count] * _MIX
    keys += eights[NGRAM_WORDS - 8 : -1]
    keys *= _MIX
    return starts, keys


def _one_byte_each(text: str) -> bytes:
    for space in () if text.isascii() else _WIDE_SPACES:
        text = text.replace(space, " ")
    return text.encode("ascii", "replace")


def _slots(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (keys >> np.uint64(64 - _TABLE_BITS)).view(np.int64)


def _longest_stretch(runs: list[_Run]) -> tuple[int, int]:
    """The span of the most runs that are close together."""
    stretches = [[runs[0]]]
    for earlier, later in pairwise(runs):
        if later[0] - earlier[0] > 5 * NGRAM_WORDS:
            stretches.append([])
        stretches[-1].append(later)
    longest = max(stretches, key=len)
    return longest[0][1], longest[-1][2]
