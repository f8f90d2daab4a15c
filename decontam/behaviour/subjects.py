"""A benchmark item's probes, and what it takes to agree with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cruxtune.core.types import Sample
from cruxtune.decontam.behaviour.item_inputs import Callee, find_callee
from cruxtune.decontam.behaviour.probes import Probe, find_probes
from cruxtune.decontam.behaviour.results import NO_RESULT
from cruxtune.decontam.behaviour.trials import ProbeSet, pack_probes
from cruxtune.sandbox.pool import Limits, Sandbox

LIMITS = Limits(cpu_seconds=5, memory_mib=128)

AGREEMENT = 0.9
"""The share of probes with equal results. Rewrites often differ on an edge case or two."""

_TELLING_PROBES = 3
"""An item with fewer is as good as trivial, and equal results alone say nothing about it."""
_TESTS_FINISHED = 0.6
"""A slower algorithm runs out of steps on the largest tests."""
_KEY_TESTS = 4
_VARIED_AGREEMENT = (0.8, 0.8, 0.65, 0.5, 0.3, 0.0)
"""By the evidence from the tests that a function passes, what is needed on the other probes."""


@dataclass(frozen=True)
class Subject:
    """A benchmark item that could be run."""

    item: int
    callee: Callee
    types: tuple[str, ...]
    arguments: list[int]
    """The digests of the values in one stated input."""
    trivial: str
    probes: list[Probe]
    """The stated ones come first."""

    @property
    def payload(self) -> dict[str, object]:
        return {"code": self.callee.code, "name": self.callee.name}

    @cached_property
    def packed(self) -> ProbeSet:
        return self.pack([probe.input for probe in self.probes])

    @cached_property
    def telling(self) -> list[Probe]:
        return [probe for probe in self.probes if probe.telling]

    @cached_property
    def tests(self) -> list[Probe]:
        """The stated probes, if they have more than one result among them."""
        stated = [probe for probe in self.probes if probe.stated]
        return stated if len({probe.result for probe in stated}) > 1 else []

    @cached_property
    def key_tests(self) -> list[Probe]:
        """The smallest test with a rare result, or else a few with each common one."""
        smallest = sorted(self.tests, key=lambda probe: len(probe.input))
        telling = [probe for probe in smallest if probe.telling]
        others = [probe for probe in smallest if not probe.telling]
        common = telling[: _KEY_TESTS // 2] + others[: _KEY_TESTS // 2]
        return [probe for probe in telling if probe.rarity][:1] or common

    @property
    def is_trivial(self) -> bool:
        return len(self.telling) < _TELLING_PROBES

    def pack(self, inputs: Sequence[str]) -> ProbeSet:
        return ProbeSet(self.types, len(inputs), pack_probes(inputs))

    def agreement(self, results: list[int]) -> float:
        return _agreement(list(zip(self.probes, results, strict=True)))

    def is_solved_by(self, results: list[int]) -> bool:
        """Whether these are the results of another solution of the item's task.

        Varied inputs often break the task's rules, and two solutions owe each other nothing there.
        So the less likely the tests are to be passed by chance, the less those inputs count.
        """
        pairs = [pair for pair in zip(self.probes, results, strict=True) if pair[1] != NO_RESULT]
        tried = [(probe, result) for probe, result in pairs if probe.stated]
        passed = [probe for probe, result in tried if probe.result == result]
        needed = max(AGREEMENT * len(tried), _TESTS_FINISHED * len(self.tests), 2)
        if self.is_trivial or not self.tests or len(passed) < needed:
            return False
        telling = [probe for probe in passed if probe.telling]
        evidence = sum({probe.result: probe.rarity for probe in telling}.values())
        evidence += min(len(telling), len(passed) - len(telling))
        varied = [pair for pair in pairs if not pair[0].stated]
        return _agreement(varied) >= _VARIED_AGREEMENT[min(evidence, len(_VARIED_AGREEMENT) - 1)]


def find_subjects(samples: Sequence[Sample], sandbox: Sandbox) -> Iterator[Subject]:
    callees = {item: c for item, c in enumerate(map(find_callee, samples)) if c.inputs}
    outcomes = sandbox.map(find_probes, (callee._asdict() for callee in callees.values()), LIMITS)
    for (item, callee), outcome in zip(callees.items(), outcomes, strict=True):
        if (found := outcome.value) and (probes := [Probe(*each) for each in found["probes"]]):
            types = tuple(found["types"])
            yield Subject(item, callee, types, found["arguments"], found["trivial"], probes)


def _agreement(pairs: list[tuple[Probe, int]]) -> float:
    """The share of equal results, among all probes or the telling ones, whichever is lower."""
    same = [probe.result == result for probe, result in pairs]
    telling = [probe.result == result for probe, result in pairs if probe.telling]
    return min((sum(each) / len(each) for each in (same, telling) if each), default=0.0)
