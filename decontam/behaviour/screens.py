"""The few shared probes that screen a function for all benchmark items at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cruxtune.decontam.behaviour.probes import Probe, answer_probes
from cruxtune.decontam.behaviour.results import NO_RESULT
from cruxtune.decontam.behaviour.subjects import LIMITS, Subject
from cruxtune.decontam.behaviour.trials import ProbeSet, pack_probes
from cruxtune.sandbox.pool import Sandbox

_SCREEN_AGREEMENT = 0.7
_SCREEN_PROBES_PER_ITEM = 2
_GROUP_SIZE = 500
"""Items of one signature try each other's probes, which takes the square of their number."""


@dataclass(frozen=True)
class Screen:
    """The probes that the items of one signature share. Arrays are items by probes."""

    packed: ProbeSet
    items: NDArray[np.intp]
    results: NDArray[np.int64]
    telling: NDArray[np.bool_]
    """A trivial item has no telling probes, so every probe on which it returns counts as one."""
    keys: NDArray[np.bool_]
    """An item's key tests. Passing those is enough, whatever happens on other items' inputs."""

    @cached_property
    def _evidence(self) -> set[tuple[int, int]]:
        evident = self.telling | self.keys
        return set(
            zip(np.nonzero(evident)[1].tolist(), self.results[evident].tolist(), strict=True)
        )

    def candidates(self, results: list[int]) -> list[int]:
        if self._evidence.isdisjoint(enumerate(results)):
            return []
        known = self.results != NO_RESULT
        same = known & (self.results == results)
        close = same.sum(axis=1) >= _SCREEN_AGREEMENT * known.sum(axis=1)
        passing = self.keys.any(axis=1) & (same >= self.keys).all(axis=1)
        return list(self.items[passing | (close & (same & self.telling).any(axis=1))].tolist())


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
    pools = [sorted({p.input for s in group for p in _offered(s)}, key=_size) for group in groups]
    payloads = (
        {**subject.payload, "trivial": subject.trivial, "probes": packed}
        for group, packed in zip(groups, map(pack_probes, pools), strict=True)
        for subject in group
    )
    outcomes = sandbox.map(answer_probes, payloads, LIMITS, ahead=64)
    for group, pool in zip(groups, pools, strict=True):
        columns = {text: column for column, text in enumerate(pool)}
        answers = np.zeros((len(group), len(pool), 2), np.int64)
        keys = np.zeros((len(group), len(pool)), np.bool_)
        for row, subject in enumerate(group):
            answers[row] = next(outcomes).value or NO_RESULT
            for probe in _offered(subject):
                answers[row, columns[probe.input]] = probe.result, probe.telling
            keys[row, [columns[probe.input] for probe in subject.key_tests]] = True
        chosen = _set_cover(answers[:, :, 1] > 0, keys.sum(axis=0) > 0)
        screen = Screen(
            group[0].pack([pool[i] for i in chosen]),
            np.array([subject.item for subject in group]),
            answers[:, chosen, 0],
            answers[:, chosen, 1] > 0,
            keys[:, chosen],
        )
        screen = _with_trivial(screen, members := trivial[group[0].types], sandbox)
        # One that fails on every shared probe could never be a candidate, and needs its own.
        failing = set(screen.items[(screen.results == NO_RESULT).all(axis=1)].tolist())
        trivial[group[0].types] = [subject for subject in members if subject.item in failing]
        yield screen
    for members in filter(None, trivial.values()):
        packed = members[0].pack([subject.probes[-1].input for subject in members])
        nothing = np.zeros((0, packed.size), np.int64)
        screen = Screen(packed, np.zeros(0, np.intp), nothing, nothing > 0, nothing > 0)
        yield _with_trivial(screen, members, sandbox)


def _offered(subject: Subject) -> list[Probe]:
    """The item's probes among which the shared ones are chosen."""
    if subject.key_tests:
        smallest = sorted(subject.telling, key=lambda probe: _size(probe.input))
        return subject.key_tests + smallest[:_SCREEN_PROBES_PER_ITEM]
    return subject.telling[-_SCREEN_PROBES_PER_ITEM:]


def _size(text: str) -> tuple[int, str]:
    return len(text), text


def _with_trivial(screen: Screen, trivial: Sequence[Subject], sandbox: Sandbox) -> Screen:
    """`screen` with the results of the trivial items on the probes that it already has."""
    shared = {"trivial": "", "probes": screen.packed.packed}
    payloads = (subject.payload | shared for subject in trivial)
    results = np.zeros((len(trivial), screen.packed.size), np.int64)
    for row, outcome in enumerate(sandbox.map(answer_probes, payloads, LIMITS)):
        results[row] = [result for result, _ in outcome.value] if outcome.value else NO_RESULT
    return replace(
        screen,
        items=np.array([*screen.items, *(subject.item for subject in trivial)]),
        results=np.vstack([screen.results, results]),
        telling=np.vstack([screen.telling, results != NO_RESULT]),
        keys=np.vstack([screen.keys, np.zeros(results.shape, np.bool_)]),
    )


def _set_cover(telling: NDArray[np.bool_], needed: NDArray[np.bool_]) -> list[int]:
    """A greedy set cover: the `needed` probes and few more, so that each item has telling ones."""
    unused, chosen = telling & ~needed, needed.copy()
    wanted = _SCREEN_PROBES_PER_ITEM - telling[:, needed].sum(axis=1)
    while (gains := unused[wanted > 0].sum(axis=0)).any():
        chosen[best := int(gains.argmax())] = True
        wanted -= unused[:, best]
        unused[:, best] = False
    return list(np.flatnonzero(chosen).tolist())
