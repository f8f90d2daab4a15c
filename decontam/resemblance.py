"""The levels that compare normalised code: `canonical` and `minhash`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cruxtune.core.config.decontam import LOWEST_THRESHOLD
from cruxtune.core.types import Sample
from cruxtune.decontam.fingerprints import (
    TELLING_SHINGLES,
    Fingerprint,
    main_fingerprint,
    token_fingerprint,
)
from cruxtune.decontam.matches import CANONICAL, MINHASH, Copy
from cruxtune.decontam.minhash import SimilarityIndex
from cruxtune.decontam.parsing import Candidate

_TELLING_IF_SAME = 10
"""Shingles, where the two have all of them in common."""
_NEARLY_SAME = 0.85
_SAME_WORDING = 0.6
"""The share of raw token 3-grams in common, whatever the names."""
_SHORTEST_INPUT = 5
_LONGEST_SOURCE = 5000
_DOCSTRING = re.compile(r'""".*?"""|' + r"'''.*?'''", re.DOTALL)
_NOT_IN_SCRIPT = re.compile(r"^def .*:$|\breturn\b", re.MULTILINE)
_VALUE = re.compile(r"\w+")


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
        self._samples = samples
        plain = [token_fingerprint(sample.code).shingles for sample in samples]
        self._known = frozenset[int]().union(*canonical, *plain)
        self._index = SimilarityIndex(canonical + plain, LOWEST_THRESHOLD)

    def find(self, candidates: Sequence[tuple[str, Candidate]]) -> list[list[Copy]]:
        """The matches of each candidate, which comes with the text that it is in."""
        found = self._matches({candidate.tree: candidate.shingles for _, candidate in candidates})
        return [
            [
                (item, level, score, *candidate[:2])
                for item, level, score in found[candidate.tree]
                if self._stands(text, candidate, item, score)
            ]
            for text, candidate in candidates
        ]

    def _matches(self, trees: dict[str, list[int]]) -> dict[str, list[tuple[int, int, float]]]:
        found = {
            tree: [(item, CANONICAL, 1.0) for item in self._trees.get(tree, ())] for tree in trees
        }
        # Code is no more like any one item than like all of them together.
        near = [
            tree
            for tree, shingles in trees.items()
            if len(self._known.intersection(shingles)) >= LOWEST_THRESHOLD * len(shingles)
        ]
        for place, member, score in self._index.neighbours([trees[tree] for tree in near]):
            found[near[place]].append((member % len(self._sizes), MINHASH, score))
        return found

    def _stands(self, text: str, candidate: Candidate, item: int, score: float) -> bool:
        """A getter or `print(len(x))` equals some item, so it must be worded like it as well."""
        shared = score / (1 + score) * (self._sizes[item] + len(candidate.shingles))
        is_telling = round(shared) >= (_TELLING_IF_SAME if score == 1 else TELLING_SHINGLES)
        if is_telling or candidate.kind in ("function", "broken"):
            return True
        source = text[candidate.start : min(candidate.end, candidate.start + _LONGEST_SOURCE)]
        sample, is_script = self._samples[item], candidate.kind == "script"
        if is_script and _has_input(source, sample.input):
            return True
        if score < _NEARLY_SAME:
            return False
        own = set(_wording(source))
        theirs = _wording(_NOT_IN_SCRIPT.sub("", sample.code) if is_script else sample.code)
        size = len(theirs) if is_script else max(len(own), len(theirs))
        return len(own.intersection(theirs)) >= _SAME_WORDING * size


def _wording(code: str) -> list[int]:
    return token_fingerprint(_DOCSTRING.sub("", code)).shingles


def _has_input(script: str, arguments: str) -> bool:
    values = _VALUE.findall(arguments)
    return len("".join(values)) >= _SHORTEST_INPUT and set(values) <= set(_VALUE.findall(script))
