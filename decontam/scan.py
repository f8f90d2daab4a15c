"""Find the matches of every row of a corpus, a block of rows at a time, and store them."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import hash_value
from cruxtune.core.progress import progress
from cruxtune.decontam.behaviour.item_inputs import inputs_hash
from cruxtune.decontam.examiner import Examined, Examiner, RowMatch
from cruxtune.decontam.matches import BEHAVIOUR, list_items
from cruxtune.decontam.pairs import Pairs, read_pairs
from cruxtune.decontam.processes import in_processes
from cruxtune.decontam.store import MatchStore, scan_key
from cruxtune.io.corpus import Shard
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

BLOCK_ROWS, BLOCK_CHARS = 4000, 1 << 21
"""A block ends at whichever comes first."""


class _Job(NamedTuple):
    name: str
    content_hash: str
    rows: list[dict[str, Any]]
    pairs: Pairs


class _Marker(NamedTuple):
    """What is stored of a shard once it has been read to its end."""

    blocks: list[str]
    is_plain: bool


class Scan:
    """The stored matches of a corpus at all levels: those that read, or with `run` all."""

    def __init__(
        self, benchmarks: Sequence[Benchmark], fields: Sequence[str], out: Path, *, run: bool
    ) -> None:
        self.items, self.fields, self._run = list_items(benchmarks), fields, run
        self.key = scan_key(benchmarks, fields)
        self._store = MatchStore(out, self.key)
        self._tests = inputs_hash(self.items) if run else ""

    def complete(
        self, shards: Sequence[Shard], workers: int, share: tuple[int, int] = (0, 1)
    ) -> None:
        """Scan what is missing of one `share` of N: every Nth shard, or of few every Nth block."""
        part, parts = share
        if len(shards) >= parts:
            shards, part, parts = shards[part::parts], 0, 1
        sizes = {n: shard.size for n, shard in enumerate(shards) if not self._is_done(shard)}
        whole = _read_by_workers(sizes, workers) if parts == 1 else set()

        def blocks(number: int) -> Iterator[_Job]:
            return self._jobs(shards[number], lambda place: (number + place) % parts == part)

        jobs: Iterator[int | _Job] = (
            job for number in sizes for job in ([number] if number in whole else blocks(number))
        )
        with progress("Scanning rows", None) as advance:
            if (first := next(jobs, None)) is None:
                return
            if self._run:
                log.info("Finding probes for %s benchmark items.", f"{len(self.items):,}")
            with Sandbox(workers) as sandbox:
                examiner = Examiner(self.items, self.fields, sandbox, run=self._run)

            def work(job: int | _Job, sandbox: Sandbox) -> int:
                """Examine a block, or read and examine the shard with that number."""
                if isinstance(job, int):
                    return sum(work(block, sandbox) for block in blocks(job))
                self._keep(job, examiner.examine(job.rows, job.pairs, sandbox))
                return len(job.rows)

            for count in in_processes(work, chain([first], jobs), workers):
                advance(count)

    def blocks(self, shard: Shard) -> Iterator[Examined]:
        for content_hash in self._marker(shard).blocks:
            block = Examined(**self._store.read(self._name(shard, content_hash)))
            matches = [(place, [RowMatch(*m) for m in row]) for place, row in block.matches]
            yield replace(block, matches=matches)

    def matches(self, shard: Shard) -> Iterator[list[RowMatch]]:
        """For each of the shard's rows in turn."""
        for block in self.blocks(shard):
            found = dict(block.matches)
            yield from (found.get(place, []) for place in range(block.rows))

    def is_plain(self, shard: Shard) -> bool:
        """Whether the shard is one file that is just its rows' `text`, byte for byte."""
        return self._marker(shard).is_plain

    def _marker(self, shard: Shard) -> _Marker:
        return _Marker(*self._store.read(_marker_name(shard)))

    def _is_done(self, shard: Shard) -> bool:
        """A shard's marker lists its blocks, and it is done once all exist."""
        return self._store.has(_marker_name(shard)) and all(
            self._store.has(self._name(shard, each)) for each in self._marker(shard).blocks
        )

    def _jobs(self, shard: Shard, is_mine: Callable[[int], bool]) -> Iterator[_Job]:
        """The shard's missing blocks."""
        pairs, hashes, as_read, have_texts = Pairs(), [], hashlib.sha256(), False
        if self._run:
            pairs = read_pairs((entry.content for entry in shard.rows()), self.items)
            shard.check_unchanged()
        for place, (lines, rows, have_texts) in enumerate(_blocks(shard)):
            hashes.append(hashlib.sha256(lines).hexdigest()[:32])
            if have_texts:
                as_read.update(lines)
            if is_mine(place) and not self._store.has(name := self._name(shard, hashes[-1])):
                yield _Job(name, hashes[-1], rows, pairs.narrowed_to(rows))
        # If the rows' texts hash as the file did, it is plain, and it has not changed.
        if not (is_plain := have_texts and as_read.hexdigest() == shard.files[0].hash):
            shard.check_unchanged()
        self._store.write(_marker_name(shard), _Marker(hashes, is_plain))

    def _name(self, shard: Shard, content_hash: str) -> str:
        if not self._run:
            return _text_name(content_hash)
        # Behaviour depends on a function's inputs and outputs too, in any row of the shard.
        return f"behaviour-{hash_value([content_hash, shard.hash, self._tests])[:32]}.json"

    def _keep(self, job: _Job, block: Examined) -> None:
        if self._run:
            read = [(n, [m for m in row if m.level != BEHAVIOUR]) for n, row in block.matches]
            text_only = replace(block, matches=[each for each in read if each[1]], coverage=None)
            self._store.write(_text_name(job.content_hash), vars(text_only))
        self._store.write(job.name, vars(block))


def _read_by_workers(sizes: dict[int, int], workers: int) -> set[int]:
    """The shards that one worker takes whole, since those after it keep the others as busy.

    The rest are read by one process for all workers, which would hold up more than a dozen.
    """
    whole, left = set(), sum(sizes.values())
    for number, size in sizes.items():
        left -= size
        if left >= workers * size:
            whole.add(number)
    return whole


def _marker_name(shard: Shard) -> str:
    return f"shard-{shard.hash[:32]}.json"


def _text_name(content_hash: str) -> str:
    return f"text-{content_hash}.json"


def _blocks(shard: Shard) -> Iterator[tuple[bytes, list[dict[str, Any]], bool]]:
    """What to examine of some rows, as JSON and as it is, and whether all so far had a `text`."""
    lines, rows, size, have_texts = [], [], 0, True
    for entry in shard.rows():
        lines.append(entry.text or json.dumps(entry.content))
        rows.append(entry.content)
        size += len(lines[-1])
        have_texts = have_texts and bool(entry.text)
        if len(lines) >= BLOCK_ROWS or size >= BLOCK_CHARS:
            yield "".join(lines).encode(), rows, have_texts
            lines, rows, size = [], [], 0
    if lines:
        yield "".join(lines).encode(), rows, have_texts
