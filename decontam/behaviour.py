"""The `behaviour` level: a few shared probes screen each function, an item's own confirm it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cruxtune.decontam.matches import BEHAVIOUR, MINHASH, Item, Match
from cruxtune.decontam.probes import Probe, answer_probes, find_probes
from cruxtune.decontam.trials import NO_RESULT, pack_probes, run_probes
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.pool import Limits, Sandbox

AGREEMENT = 0.9
"""Of an item's probes, and of its telling ones. Rewrites often differ on an edge case or two."""
TELLING_PROBES = 3
"""With fewer, equal results count only for a function whose tokens are also like the item's."""

_SCREEN_AGREEMENT = 0.7
_SCREEN_PROBES_PER_ITEM = 2
_GROUP_SIZE = 500
"""Items of one signature try each other's probes, which takes the square of their number."""
_LIMITS = Limits(cpu_seconds=5, memory_mib=128)


@dataclass(frozen=True)
class _Subject:
    """A benchmark item that could be run."""

    item: int
    types: tuple[str, ...]
    usual: int
    probes: list[Probe]

    @cached_property
    def packed(self) -> tuple[int, str]:
        return len(self.types), pack_probes([probe.input for probe in self.probes])

    @cached_property
    def telling(self) -> list[Probe]:
        return [probe for probe in self.probes if probe.telling]

    def agreement(self, results: list[int]) -> float:
        same = [p for p, result in zip(self.probes, results, strict=True) if p.result == result]
        overall = len(same) / len(self.probes)
        if not self.telling:
            return overall
        return min(overall, sum(probe.telling for probe in same) / len(self.telling))


@dataclass(frozen=True)
class _Screen:
    """The probes that the items of one signature share. Arrays are items by probes."""

    packed: tuple[int, str]
    items: NDArray[np.intp]
    results: NDArray[np.int64]
    telling: NDArray[np.bool_]

    @cached_property
    def _evidence(self) -> set[tuple[int, int]]:
        probes = np.nonzero(self.telling)[1]
        return set(zip(probes.tolist(), self.results[self.telling].tolist(), strict=True))

    def candidates(self, results: list[int]) -> list[int]:
        if self._evidence.isdisjoint(enumerate(results)):
            return []
        known = self.results != NO_RESULT
        same = known & (self.results == results)
        close = same.sum(axis=1) >= _SCREEN_AGREEMENT * known.sum(axis=1)
        return list(self.items[close & (same & self.telling).any(axis=1)].tolist())


class BehaviourMatcher:
    """Every program runs in a process of its own, so that none can touch another's verdict."""

    def __init__(self, items: Sequence[Item], sandbox: Sandbox) -> None:
        self._items, self._sandbox = items, sandbox
        self._subjects = {subject.item: subject for subject in self._find_subjects()}
        groups = defaultdict(list)
        for subject in self._subjects.values():
            if len(subject.telling) >= TELLING_PROBES:
                groups[subject.types].append(subject)
        self._screens = list(
            self._build_screens(
                [
                    group[start : start + _GROUP_SIZE]
                    for group in groups.values()
                    for start in range(0, len(group), _GROUP_SIZE)
                ]
            )
        )
        self._screened = {item for screen in self._screens for item in screen.items.tolist()}
        self.coverage = {"probed_items": len(self._subjects), "telling_items": len(self._screened)}

    def match(
        self, first: int, codes: Sequence[str], alike: Iterable[Match]
    ) -> tuple[list[Match], int]:
        """The matches of the functions numbered from `first`, and how many could not be run."""
        candidates: dict[int, set[int]] = defaultdict(set)
        for function, item, level, _ in alike:
            if level == MINHASH and item in self._subjects and item not in self._screened:
                candidates[function - first].add(item)
        probes = [screen.packed for screen in self._screens]
        not_run = 0
        for place, runs in enumerate(self._run((code, probes) for code in codes)):
            not_run += runs is None
            for screen, results in runs or ():
                candidates[place].update(self._screens[screen].candidates(results))
        suspects = {place: sorted(items) for place, items in candidates.items() if items}
        return list(self._confirm(first, codes, suspects)), not_run

    def _confirm(
        self, first: int, codes: Sequence[str], suspects: dict[int, list[int]]
    ) -> Iterator[Match]:
        jobs = (
            (codes[place], [self._subjects[item].packed for item in items])
            for place, items in suspects.items()
        )
        for (place, items), runs in zip(suspects.items(), self._run(jobs), strict=True):
            for index, results in runs or ():
                score = self._subjects[items[index]].agreement(results)
                if score >= AGREEMENT:
                    yield Match(first + place, items[index], BEHAVIOUR, score)

    def _run(self, jobs: Iterable[tuple[str, list[tuple[int, str]]]]) -> Iterator[Any]:
        payloads = ({"code": code, "probes": probes} for code, probes in jobs)
        for outcome in self._sandbox.map(run_probes, payloads, _LIMITS, ahead=256):
            yield outcome.value

    def _payload(self, item: int) -> dict[str, Any]:
        sample = self._items[item].sample
        return {"code": sample.code, "name": sample.function_name, "input": sample.input}

    def _find_subjects(self) -> Iterator[_Subject]:
        payloads = map(self._payload, range(len(self._items)))
        for item, outcome in enumerate(self._sandbox.map(find_probes, payloads, _LIMITS)):
            found = outcome.value or {"probes": []}
            probes = [Probe(*fields) for fields in found["probes"] if parse_arguments(fields[0])]
            if probes:
                yield _Subject(item, tuple(found["types"]), found["usual"], probes)

    def _build_screens(self, groups: list[list[_Subject]]) -> Iterator[_Screen]:
        pools = [
            [probe.input for s in group for probe in s.telling[-_SCREEN_PROBES_PER_ITEM:]]
            for group in groups
        ]
        payloads = (
            {**self._payload(subject.item), "usual": subject.usual, "probes": packed}
            for group, packed in zip(groups, map(pack_probes, pools), strict=True)
            for subject in group
        )
        outcomes = self._sandbox.map(answer_probes, payloads, _LIMITS, ahead=64)
        for group, pool in zip(groups, pools, strict=True):
            answers = np.zeros((len(group), len(pool), 2), np.int64)
            for row, subject in enumerate(group):
                answers[row] = next(outcomes).value or NO_RESULT
                for offset, probe in enumerate(subject.telling[-_SCREEN_PROBES_PER_ITEM:]):
                    answers[row, row * _SCREEN_PROBES_PER_ITEM + offset] = probe.result, True
            chosen = _cover(answers[:, :, 1] > 0)
            yield _Screen(
                (len(group[0].types), pack_probes([pool[column] for column in chosen])),
                np.array([subject.item for subject in group]),
                answers[:, chosen, 0],
                answers[:, chosen, 1] > 0,
            )


def _cover(telling: NDArray[np.bool_]) -> list[int]:
    """Few probes, chosen greedily, among which every item has enough that tell it apart."""
    unused, wanted = telling.copy(), np.full(len(telling), _SCREEN_PROBES_PER_ITEM)
    chosen = []
    while (gains := unused[wanted > 0].sum(axis=0)).any():
        chosen.append(best := int(gains.argmax()))
        wanted -= unused[:, best]
        unused[:, best] = False
    return chosen
