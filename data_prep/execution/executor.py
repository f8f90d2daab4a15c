"""Send functions and their inputs to the sandbox, and collect each output or rejection."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from cruxtune.core.types import Sample
from cruxtune.data_prep.execution import driver
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox, available_cores

PAIRS_PER_PROCESS = 5
SEEDS_FOR_SUSPECTS = 8
"""Hash seeds for code that uses sets: two would miss the order of two strings half the time."""

_FAILURES = {"timeout": "timeout", "memory": "memory", "output": "too_large"}


@dataclass(frozen=True, slots=True)
class Verdict:
    output: str = ""
    reason: str | None = None
    """None if the pair passed."""
    detail: str = ""
    features: Sequence[str] = ()
    """What the data card counts of the function."""


@dataclass(frozen=True, slots=True)
class _Job:
    """Pairs of one function that share a process, by their index among the samples."""

    indices: list[int]
    suspect: bool = False
    """Whether another hash seed could change a result."""


class Executor:
    """Each function gets a fresh process under each hash seed, and each pair a fresh namespace.

    A pair gets a process to itself if the rule in `programs.containment` says so, or if another
    pair of its function ended the process that they shared.
    """

    def __init__(
        self,
        filters: frozenset[str],
        workers: int | None = None,
        *,
        seconds: float = driver.SECONDS,
    ) -> None:
        self.filters, self.seconds = filters, seconds
        workers = workers or available_cores()
        self._stack = ExitStack()
        self._boxes = [
            self._stack.enter_context(
                Sandbox(min(workers, 16) if seed > 1 else workers, hash_seed=seed)
            )
            for seed in range(SEEDS_FOR_SUSPECTS)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, samples: Sequence[Sample]) -> list[Verdict]:
        """A verdict for each sample, in order. Their stated outputs play no part."""
        verdicts = [Verdict()] * len(samples)
        by_function: dict[tuple[str, str], list[int]] = {}
        for index, sample in enumerate(samples):
            by_function.setdefault((sample.code, sample.function_name), []).append(index)
        groups = [
            indices[start : start + PAIRS_PER_PROCESS]
            for indices in by_function.values()
            for start in range(0, len(indices), PAIRS_PER_PROCESS)
        ]
        jobs = list(self._judge(groups, samples, verdicts))
        if "nondeterminism" in self.filters:
            for box in self._boxes[1:]:
                self._replay(box, jobs, samples, verdicts)
                jobs = [job for job in jobs if job.suspect]
        return verdicts

    def _judge(
        self, groups: list[list[int]], samples: Sequence[Sample], verdicts: list[Verdict]
    ) -> Iterator[_Job]:
        def payload(group: list[int]) -> dict[str, Any]:
            return {
                "code": samples[group[0]].code,
                "name": samples[group[0]].function_name,
                "inputs": [samples[index].input for index in group],
                "filters": sorted(self.filters),
                "seconds": self.seconds,
            }

        alone: list[list[int]] = []
        for group, outcome in _outcomes(
            self._boxes[0], driver.judge, payload, groups, self.seconds
        ):
            if reply := outcome.value:
                for index, result in zip(group, reply["results"], strict=True):
                    verdicts[index] = (
                        Verdict(result, features=reply["features"])
                        if isinstance(result, str)
                        else Verdict("", *result)
                    )
                yield _Job(group, reply["suspect"])
            elif len(group) > 1:
                alone += ([index] for index in group)
            else:
                verdicts[group[0]] = _failure(outcome)
        if alone:
            yield from self._judge(alone, samples, verdicts)

    def _replay(
        self, box: Sandbox, jobs: list[_Job], samples: Sequence[Sample], verdicts: list[Verdict]
    ) -> None:
        passed = ([i for i in job.indices if verdicts[i].reason is None] for job in jobs)
        groups = [group for group in passed if group]

        def payload(group: list[int]) -> object:
            first = samples[group[0]]
            return [(first.code, first.function_name, [samples[index].input for index in group])]

        alone: list[_Job] = []
        for group, outcome in _outcomes(box, driver.replay, payload, groups, driver.SECONDS):
            outputs = outcome.value[0] if outcome.value else [None] * len(group)
            for index, output in zip(group, outputs, strict=True):
                if output is None and len(group) > 1:
                    alone.append(_Job([index]))
                elif output != (first := verdicts[index].output):
                    second = "failed" if output is None else f"gave {output[:80]}"
                    detail = f"gave {first[:80]}, but {second} under another hash seed"
                    verdicts[index] = Verdict("", "nondeterminism", detail)
        if alone:
            self._replay(box, alone, samples, verdicts)


def _outcomes(
    box: Sandbox,
    call: Callable[[Any], object],
    payload: Callable[[list[int]], object],
    groups: list[list[int]],
    seconds: float,
) -> Iterator[tuple[list[int], Outcome]]:
    """Run each group under a backstop for what the limit on each pair cannot interrupt.

    A pair that runs alone always has the same backstop, so that other rows change no verdict.
    """
    for size in (PAIRS_PER_PROCESS, 1):
        alike = [group for group in groups if (len(group) == 1) == (size == 1)]
        limits = Limits(cpu_seconds=seconds * size + 1)
        yield from zip(alike, box.map(call, map(payload, alike), limits), strict=True)


def _failure(outcome: Outcome) -> Verdict:
    return Verdict("", _FAILURES.get(outcome.status, "crash"), outcome.detail or outcome.status)
