"""Trace samples in the sandbox, many to a process where they cannot affect one another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, starmap
from typing import Any

from cruxtune.core.types import Sample
from cruxtune.programs.containment import leaves_no_state, may_share_process
from cruxtune.programs.tracing.drivers import (
    SECONDS,
    Request,
    record,
    record_in_turn,
    record_together,
)
from cruxtune.programs.tracing.steps import Step, Trace
from cruxtune.sandbox.pool import Limits, Sandbox

_BATCH = 128
_LIMITS = Limits(cpu_seconds=2 * SECONDS, output_bytes=32 << 20)


def trace_samples(
    samples: Sequence[Sample], sandbox: Sandbox, *, fine: bool = False
) -> list[Trace]:
    """The trace of each sample's call. Its stated output is not looked at.

    A step is a statement, or in a `fine` trace an operation.
    """
    indices = range(len(samples))
    batches = [indices[start : start + _BATCH] for start in indices[::_BATCH]]
    traces = dict(_run(record_together, samples, batches, sandbox, fine))
    left = [index for index in indices if index not in traces]
    traces.update(_run(record_in_turn, samples, list(_by_function(samples, left)), sandbox, fine))
    alone = [[index] for index in left if index not in traces]
    traces.update(_run(record, samples, alone, sandbox, fine))
    return [traces.get(index, Trace("failed", "", ())) for index in range(len(samples))]


def _by_function(samples: Sequence[Sample], indices: Sequence[int]) -> Iterator[list[int]]:
    """Runs of one function's calls that may share a process, if with no other function."""
    for code, run in groupby(indices, lambda index: samples[index].code):
        calls = [index for index in run if may_share_process(samples[index].call)]
        if len(calls) > 1 and leaves_no_state(code):
            yield from (calls[start : start + _BATCH] for start in range(0, len(calls), _BATCH))


def _run(
    driver: Callable[[Any], object],
    samples: Sequence[Sample],
    batches: Sequence[Sequence[int]],
    sandbox: Sandbox,
    fine: bool,
) -> Iterator[tuple[int, Trace]]:
    """Leaves out the calls that the driver declined, and the batches whose process failed."""

    def request(batch: Sequence[int]) -> Request:
        functions = groupby((samples[i] for i in batch), lambda s: (s.code, s.function_name))
        programs = [(*function, [s.input for s in calls]) for function, calls in functions]
        return Request(programs=programs, fine=fine)

    outcomes = sandbox.map(driver, map(request, batches), _LIMITS)
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "ok":
            for index, reply in zip(batch, outcome.value, strict=True):
                if reply is not None:
                    ending, result, steps = reply
                    trace = Trace(ending, result, tuple(starmap(Step, steps)), fine=fine)
                    yield index, _without_outer_call(trace, samples[index].function_name)


def _without_outer_call(trace: Trace, name: str) -> Trace:
    """Without the steps into and out of the outermost call, which the question and answer give."""
    if not trace.steps or trace.steps[0].head != f"> {name}":
        return trace
    entry, last = trace.steps[0], trace.steps[-1]
    left = last.call == entry.call and last.head.startswith("<")
    return replace(trace, steps=trace.steps[1 : -1 if left else None], entry=entry)
