"""Fingerprint many functions in the sandbox, where none can hang or end the scan."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee

from cruxtune.decontam.fingerprints import (
    SECONDS_PER_PROGRAM,
    Fingerprint,
    fingerprint_batch,
    token_fingerprint,
)
from cruxtune.sandbox.pool import Limits, Sandbox

_BATCH = 800
"""A fresh process is slow at first, until its caches fill."""
_PIECES = 30
"""A failed batch is split into this many. Bisection would use up the time limit ten times."""
_LIMITS = Limits(cpu_seconds=4 * SECONDS_PER_PROGRAM, output_bytes=256 << 20)


def fingerprint_all(
    codes: Iterable[str], sandbox: Sandbox, size: int = _BATCH
) -> Iterator[list[Fingerprint]]:
    """The fingerprints of each code, in order. No code is run."""
    source = iter(codes)
    sent, batches = tee(iter(lambda: list(islice(source, size)), []))
    outcomes = sandbox.map(fingerprint_batch, sent, _LIMITS, ahead=4 * sandbox.workers)
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "ok":
            yield from ([Fingerprint(*fields) for fields in found] for found in outcome.value)
        elif len(batch) == 1:
            yield [token_fingerprint(batch[0])]
        else:
            # One program has ended the batch, and must cost the others nothing.
            yield from fingerprint_all(batch, sandbox, -(-len(batch) // _PIECES))
