"""Find similar sets: MinHash LSH retrieves candidates, and exact Jaccard similarity decides."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np
from datasketch import MinHash
from numpy.typing import NDArray

PERMUTATIONS = 192
_MISS_RATE = 0.002
"""The share of pairs exactly at the floor that may share no band. Closer pairs are missed less."""
_ESTIMATE_SLACK = 0.14
"""Four standard errors of a similarity that is estimated from `PERMUTATIONS` values."""
_SETS_AT_ONCE = 512
_CANDIDATES_AT_ONCE = 200_000


def sign(sets: Sequence[Sequence[int]]) -> NDArray[np.uint32]:
    """The `MinHash` values of each set. Sets share most members, so each is permuted only once."""
    sizes = np.array([len(members) for members in sets])
    flat = np.fromiter(chain.from_iterable(sets), np.uint32, sizes.sum())
    members, places = np.unique(flat, return_inverse=True)
    permuted = _permute(members)
    signatures = np.empty((len(sets), PERMUTATIONS), np.uint32)
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        signatures[rows] = permuted[places[starts[rows, None] + np.arange(size)]].min(axis=1)
    return signatures


def _permute(members: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """What `MinHash.update` computes, for many members at once: MurmurHash3's mix, then a x + b."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        members = (members ^ members >> shift) * np.uint32(factor)
    factors, offsets = _permutations()
    return np.asarray(members[:, None] * factors + offsets)


@cache
def _permutations() -> NDArray[np.uint32]:
    return np.asarray(MinHash(PERMUTATIONS, scheme="affine32").permutations)


class SimilarityIndex:
    """Locality-sensitive hashing over datasketch's signatures.

    `datasketch.MinHashLSH` answers one query at a time in Python, and picks bands that lose about
    half of the pairs at its threshold. Here a batch of queries is one sorted look-up.
    """

    def __init__(self, sets: Sequence[Sequence[int]], floor: float) -> None:
        self._sets = [array("I", members) for members in sets]
        self._floor = floor
        self._rows = max(
            rows
            for rows in range(1, PERMUTATIONS + 1)
            if (1 - floor**rows) ** (PERMUTATIONS // rows) <= _MISS_RATE
        )
        self._bands = PERMUTATIONS // self._rows
        self._weights = np.random.default_rng(0).integers(2**32, size=PERMUTATIONS, dtype=np.uint32)
        self._sketches = np.empty((len(sets), PERMUTATIONS), np.uint8)
        keys = np.empty((len(sets), self._bands), np.uint32)
        for start in range(0, len(sets), _SETS_AT_ONCE):
            part = slice(start, start + _SETS_AT_ONCE)
            keys[part], self._sketches[part] = self._sign(sets[part])
        self._owners = (np.argsort(keys, axis=None) // self._bands).astype(np.uint32)
        self._keys = np.sort(keys, axis=None)

    def neighbours(self, queries: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, float]]:
        """Each query's place, a set's place and their Jaccard similarity, in query order."""
        for start in range(0, len(queries), _SETS_AT_ONCE):
            last, members = -1, set[int]()
            for query, other in self._candidates(queries[start : start + _SETS_AT_ONCE]):
                if query != last:
                    last, members = query, set(queries[start + query])
                shared = len(members.intersection(self._sets[other]))
                similarity = shared / (len(members) + len(self._sets[other]) - shared)
                if similarity >= self._floor:
                    yield start + query, other, similarity

    def _sign(self, sets: Sequence[Sequence[int]]) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
        """A key for each band of each signature, and a byte of each of its values."""
        signatures = sign(sets)
        mixed = (signatures * (self._weights | 1))[:, : self._bands * self._rows]
        keys = mixed.reshape(len(sets), self._bands, self._rows).sum(axis=2, dtype=np.uint32)
        return keys, (signatures >> 8).astype(np.uint8)

    def _candidates(self, queries: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
        keys, sketches = self._sign(queries)
        order = np.argsort(keys, axis=None)
        ascending = keys.ravel()[order]
        first, counts = np.empty_like(order), np.empty_like(order)
        first[order] = left = np.searchsorted(self._keys, ascending, "left")
        counts[order] = np.searchsorted(self._keys, ascending, "right") - left
        totals = counts.reshape(keys.shape).sum(axis=1).cumsum()
        cuts = np.flatnonzero(np.diff(totals // _CANDIDATES_AT_ONCE)) + 1
        for cells in np.split(np.arange(keys.size), cuts * self._bands):
            sizes = counts[cells]
            places = np.repeat(first[cells] - sizes.cumsum() + sizes, sizes) + np.arange(
                sizes.sum()
            )
            pairs = np.sort(np.repeat(cells // self._bands, sizes) << 32 | self._owners[places])
            pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # Far quicker than `np.unique`.
            query, other = pairs >> 32, pairs & 0xFFFFFFFF
            agreeing = (sketches[query] == self._sketches[other]).sum(axis=1, dtype=np.uint8)
            likely = agreeing >= (self._floor - _ESTIMATE_SLACK) * PERMUTATIONS
            yield from sorted(zip(query[likely].tolist(), other[likely].tolist(), strict=True))
