"""Trace samples in the sandbox, many to a process where they cannot affect one another."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from cruxtune.core.types import Sample
from cruxtune.programs.tracing.recording import SECONDS, record
from cruxtune.programs.tracing.steps import Step, Trace
from cruxtune.sandbox.pool import Limits, Sandbox

_BATCH = 64
_LIMITS = Limits(cpu_seconds=2 * SECONDS, output_bytes=32 << 20)
_WAY_OUT = re.compile(
    r"__|_frame|\b(?:import|eval|exec|compile|open|globals|locals|vars|[gs]etattr|delattr)\b"
)


def trace_samples(samples: Sequence[Sample], sandbox: Sandbox) -> list[Trace]:
    """The trace of each sample's call. Its stated output is not looked at."""
    contained = [index for index, sample in enumerate(samples) if _is_contained(sample)]
    batches = [contained[start : start + _BATCH] for start in range(0, len(contained), _BATCH)]
    traces = dict(_run(samples, batches, sandbox))
    alone = [[index] for index in range(len(samples)) if index not in traces]
    traces.update(_run(samples, alone, sandbox))
    return [traces.get(index, Trace("failed", "", ())) for index in range(len(samples))]


def _is_contained(sample: Sample) -> bool:
    text = unicodedata.normalize("NFKC", f"{sample.code}\n{sample.input}")  # As Python reads it.
    return not _WAY_OUT.search(text)


def _run(
    samples: Sequence[Sample], batches: list[list[int]], sandbox: Sandbox
) -> Iterator[tuple[int, Trace]]:
    """Leaves out the batches whose process did not end well."""

    def programs(batch: list[int]) -> list[object]:
        functions = groupby((samples[i] for i in batch), lambda s: (s.code, s.function_name))
        return [[*function, [s.input for s in calls]] for function, calls in functions]

    outcomes = sandbox.map(record, map(programs, batches), _LIMITS)
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "ok":
            for index, (ending, result, steps) in zip(batch, outcome.value, strict=True):
                trace = Trace(ending, result, tuple(map(Step._make, steps)))
                yield index, _inside(trace, samples[index].function_name)


def _inside(trace: Trace, name: str) -> Trace:
    """Without the steps into and out of the outermost call, which the question and answer give."""
    if not trace.steps or trace.steps[0].head != f"> {name}":
        return trace
    entry, last = trace.steps[0], trace.steps[-1]
    left = last.call == entry.call and last.head.startswith("<")
    return Trace(trace.ending, trace.result, trace.steps[1 : -1 if left else None], entry)
