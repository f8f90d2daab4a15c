"""The levels that compare normalised code: `canonical` and `minhash`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from cruxtune.core.config.decontam import LOWEST_THRESHOLD
from cruxtune.core.types import Sample
from cruxtune.decontam.copies import Copy
from cruxtune.decontam.fingerprints import Fingerprint, main_fingerprint, token_fingerprint
from cruxtune.decontam.matches import CANONICAL, MINHASH
from cruxtune.decontam.minhash import SimilarityIndex
from cruxtune.decontam.parsing import Candidate

_TELLING = 20
"""Shingles in common. Fewer are shared by chance among the many functions of a source file."""
_SAME_WORDING = 0.6


class FormIndex:
    """The canonical forms of the benchmark's items, and their raw tokens."""

    def __init__(self, samples: Sequence[Sample], everything: Iterable[list[Fingerprint]]) -> None:
        self._trees: dict[str, list[int]] = defaultdict(list)
        canonical = []
        for item, (sample, found) in enumerate(zip(samples, everything, strict=True)):
            main = main_fingerprint(found, sample.function_name)
            if main.name is not None:
                self._trees[main.tree].append(item)
            canonical.append(main.shingles)
        self._sizes = list(map(len, canonical))
        self._plain = [token_fingerprint(sample.code).shingles for sample in samples]
        self._index = SimilarityIndex(canonical + self._plain, LOWEST_THRESHOLD)

    def find(self, candidates: Sequence[tuple[str, Candidate]]) -> list[list[Copy]]:
        """The matches of each candidate, which comes with the text that it is in."""
        found = [
            [(item, CANONICAL, 1.0) for item in self._trees.get(candidate.tree, ())]
            for _, candidate in candidates
        ]
        for place, member, score in self._index.neighbours([c.shingles for _, c in candidates]):
            found[place].append((member % len(self._sizes), MINHASH, score))
        return [
            [(*match, *candidate[:2]) for match in matches if self._stands(text, candidate, *match)]
            for (text, candidate), matches in zip(candidates, found, strict=True)
        ]

    def _stands(self, text: str, candidate: Candidate, item: int, level: int, score: float) -> bool:
        """A getter or `print(len(x))` equals some item, so it must be worded like it as well."""
        shared = score / (1 + score) * (self._sizes[item] + len(candidate.shingles))
        if candidate.kind in ("function", "broken") or shared >= _TELLING:
            return True
        own = set(token_fingerprint(text[candidate.start : candidate.end]).shingles)
        common = len(own.intersection(self._plain[item]))
        if candidate.kind == "script":
            return common >= _SAME_WORDING * (len(self._plain[item]) - 8)
        return common >= _SAME_WORDING * max(len(own), len(self._plain[item]))
