"""Each benchmark item's probes, and the few shared ones that screen for all items at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cruxtune.core.types import Sample
from cruxtune.decontam.behaviour.probes import Probe, answer_probes, find_probes
from cruxtune.decontam.behaviour.trials import NO_RESULT, ProbeSet, pack_probes
from cruxtune.sandbox.pool import Limits, Sandbox

LIMITS = Limits(cpu_seconds=5, memory_mib=128)

_TELLING_PROBES = 3
"""An item with fewer is as good as trivial, and equal results alone say nothing about it."""
_SCREEN_AGREEMENT = 0.7
_SCREEN_PROBES_PER_ITEM = 2
_GROUP_SIZE = 500
"""Items of one signature try each other's probes, which takes the square of their number."""


@dataclass(frozen=True)
class Subject:
    """A benchmark item that could be run."""

    item: int
    sample: Sample
    types: tuple[str, ...]
    trivial: str
    probes: list[Probe]

    @cached_property
    def packed(self) -> ProbeSet:
        return _probe_set(self, [probe.input for probe in self.probes])

    @cached_property
    def telling(self) -> list[Probe]:
        return [probe for probe in self.probes if probe.telling]

    @property
    def is_trivial(self) -> bool:
        return len(self.telling) < _TELLING_PROBES

    def agreement(self, results: list[int]) -> float:
        same = [p for p, result in zip(self.probes, results, strict=True) if p.result == result]
        overall = len(same) / len(self.probes)
        if not self.telling:
            return overall
        return min(overall, sum(probe.telling for probe in same) / len(self.telling))


@dataclass(frozen=True)
class Screen:
    """The probes that the items of one signature share. Arrays are items by probes."""

    packed: ProbeSet
    items: NDArray[np.intp]
    results: NDArray[np.int64]
    telling: NDArray[np.bool_]
    """A trivial item has no telling probes, so every probe on which it returns counts as one."""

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


def program_payload(sample: Sample) -> dict[str, Any]:
    return {"code": sample.code, "name": sample.function_name, "input": sample.input}


def find_subjects(samples: Sequence[Sample], sandbox: Sandbox) -> Iterator[Subject]:
    outcomes = sandbox.map(find_probes, map(program_payload, samples), LIMITS)
    for item, (sample, outcome) in enumerate(zip(samples, outcomes, strict=True)):
        if (found := outcome.value) and (probes := [Probe(*each) for each in found["probes"]]):
            yield Subject(item, sample, tuple(found["types"]), found["trivial"], probes)


def build_screens(subjects: Sequence[Subject], sandbox: Sandbox) -> Iterator[Screen]:
    signatures: dict[tuple[str, ...], list[Subject]] = defaultdict(list)
    trivial: dict[tuple[str, ...], list[Subject]] = defaultdict(list)
    for subject in subjects:
        (trivial if subject.is_trivial else signatures)[subject.types].append(subject)
    groups = [
        members[start : start + _GROUP_SIZE]
        for members in signatures.values()
        for start in range(0, len(members), _GROUP_SIZE)
    ]
    pools = [
        [probe.input for s in group for probe in s.telling[-_SCREEN_PROBES_PER_ITEM:]]
        for group in groups
    ]
    payloads = (
        {**program_payload(subject.sample), "trivial": subject.trivial, "probes": packed}
        for group, packed in zip(groups, map(pack_probes, pools), strict=True)
        for subject in group
    )
    outcomes = sandbox.map(answer_probes, payloads, LIMITS, ahead=64)
    for group, pool in zip(groups, pools, strict=True):
        answers = np.zeros((len(group), len(pool), 2), np.int64)
        for row, subject in enumerate(group):
            answers[row] = next(outcomes).value or NO_RESULT
            for offset, probe in enumerate(subject.telling[-_SCREEN_PROBES_PER_ITEM:]):
                answers[row, row * _SCREEN_PROBES_PER_ITEM + offset] = probe.result, True
        chosen = _set_cover(answers[:, :, 1] > 0)
        screen = Screen(
            _probe_set(group[0], [pool[i] for i in chosen]),
            np.array([subject.item for subject in group]),
            answers[:, chosen, 0],
            answers[:, chosen, 1] > 0,
        )
        yield _with_trivial(screen, trivial.pop(group[0].types, []), sandbox)
    for members in trivial.values():
        packed = _probe_set(members[0], [subject.probes[-1].input for subject in members])
        nothing = np.zeros((0, packed.size), np.int64)
        screen = Screen(packed, np.zeros(0, np.intp), nothing, nothing > 0)
        yield _with_trivial(screen, members, sandbox)


def _with_trivial(screen: Screen, trivial: Sequence[Subject], sandbox: Sandbox) -> Screen:
    """`screen` with the results of the trivial items on the probes that it already has."""
    shared = {"trivial": "", "probes": screen.packed.packed}
    payloads = (program_payload(subject.sample) | shared for subject in trivial)
    results = np.zeros((len(trivial), screen.packed.size), np.int64)
    for row, outcome in enumerate(sandbox.map(answer_probes, payloads, LIMITS)):
        results[row] = [result for result, _ in outcome.value] if outcome.value else NO_RESULT
    return Screen(
        screen.packed,
        np.array([*screen.items, *(subject.item for subject in trivial)]),
        np.vstack([screen.results, results]),
        np.vstack([screen.telling, results != NO_RESULT]),
    )


def _probe_set(subject: Subject, inputs: Sequence[str]) -> ProbeSet:
    return ProbeSet(len(subject.types), len(inputs), pack_probes(inputs))


def _set_cover(telling: NDArray[np.bool_]) -> list[int]:
    """A greedy set cover: few probes, among which every item has enough telling ones."""
    unused, wanted = telling.copy(), np.full(len(telling), _SCREEN_PROBES_PER_ITEM)
    chosen = []
    while (gains := unused[wanted > 0].sum(axis=0)).any():
        chosen.append(best := int(gains.argmax()))
        wanted -= unused[:, best]
        unused[:, best] = False
    return chosen
