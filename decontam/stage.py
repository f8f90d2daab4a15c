"""Split a corpus by the similarity of its rows to benchmarks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, read_jsonl, write_json
from cruxtune.core.run_folder import layout
from cruxtune.core.run_folder.stages import check_share, exclusive, has_begun, has_ended, run_stage
from cruxtune.decontam.arguments import DEFAULTS, checked_config, listed_fields, load_benchmarks
from cruxtune.decontam.duplicates import find_duplicates
from cruxtune.decontam.examiner import examined_code
from cruxtune.decontam.judge import Judge
from cruxtune.decontam.partition import write_partition
from cruxtune.decontam.parts import entry_id
from cruxtune.decontam.scan import Scan
from cruxtune.decontam.summary import summarise
from cruxtune.io.corpus import Corpus, Entry, find_corpus
from cruxtune.io.row_texts import row_texts
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

_FIRST_RESULTS = (layout.KEPT, layout.REMOVED, layout.REJECTED, layout.SUMMARY)
"""All that the first release wrote."""
_RESULTS = (*_FIRST_RESULTS, layout.MATCHES, layout.KEPT_CORPUS)


def decontaminate(
    file: str | Path,
    out: str | Path,
    *,
    level: str = DEFAULTS.level,
    threshold: float = DEFAULTS.threshold,
    deduplicate: bool = DEFAULTS.deduplicate,
    benchmarks: Sequence[str | Path] = (),
    fields: Sequence[str] = (),
    shard: tuple[int, int] | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Split the rows of `file` into `kept.jsonl` and `removed.jsonl` in `out`; return the summary.

    `file` may also be a folder of shards, a source tree or a hub id. `out/kept` gets what is kept
    in the same files and formats. Every text of a row is examined, unless `fields` names some,
    such as `messages.content`. `benchmarks` are files or hub ids; with none, `CRUXTUNE_BENCHMARK`
    or else CRUXEval is taken. A folder made with other settings is refused, but a new folder
    beside it takes its stored matches, so that another level or threshold costs no second scan.

    With `shard=(i, n)`, only share `i` of `n` is scanned, counting from 0, and the result is
    empty. The same call without `shard` then scans what is missing, and writes the files.
    """
    config, out = checked_config(level, threshold, deduplicate), Path(out)
    check_share(shard)
    _refuse_overwriting(Path(file).expanduser(), out)
    corpus, loaded = find_corpus(file, out), load_benchmarks(benchmarks)
    stage = _Stage(corpus, loaded, listed_fields(fields), config, out, workers)
    if shard:
        with exclusive(out, shared=True):
            stage.scan_share(shard)
        return {}
    settings = {"file": corpus.hash, "benchmarks": [b.hash for b in loaded], **config.essentials()}
    settings |= {"fields": stage.fields} if stage.fields else {}
    files = _FIRST_RESULTS if _is_from_first_release(out) else _RESULTS
    run_stage(out, settings, lambda: stage.run(own_shape=True), files=files)
    return _warned(out)


def remove_matches(
    source: str | Path,
    benchmarks: Sequence[Benchmark],
    config: DecontamConfig,
    out: Path,
    *,
    fields: Sequence[str] = (),
    workers: int | None = None,
) -> dict[str, Any]:
    """The stage for a run, on rows of any shape: the JSON Lines files and the summary."""
    _Stage(find_corpus(source, out), benchmarks, fields, config, out, workers).run(own_shape=False)
    return _warned(out)


@dataclass(frozen=True)
class _Stage:
    corpus: Corpus
    benchmarks: Sequence[Benchmark]
    fields: Sequence[str]
    config: DecontamConfig
    out: Path
    workers: int | None

    def run(self, *, own_shape: bool) -> None:
        """It resumes from the matches that are stored in `out` or beside it."""
        with self.corpus.fetched(self.out) as corpus, Sandbox(self.workers) as sandbox:
            scan = self._scan(corpus, sandbox.workers, (0, 1))
            judge = Judge(scan.items, self.config, self.fields)
            if self.config.deduplicate:
                rows = _surviving_samples(corpus, scan, judge)
                judge = replace(
                    judge, duplicates=find_duplicates(rows, self.config.threshold, sandbox)
                )
            sandbox.close()  # Forked processes would hold its pipes open.
            written = write_partition(
                corpus, scan, judge, self.out, sandbox.workers, own_shape=own_shape
            )
            matched = read_jsonl(self.out / layout.MATCHES)
            write_json(
                self.out / layout.SUMMARY, summarise(corpus, scan, self.config, written, matched)
            )

    def scan_share(self, share: tuple[int, int]) -> None:
        with self.corpus.fetched(self.out) as corpus, Sandbox(self.workers) as sandbox:
            self._scan(corpus, sandbox.workers, share)

    def _scan(self, corpus: Corpus, workers: int, share: tuple[int, int]) -> Scan:
        corpus.require_texts(self.fields)
        scan = Scan(self.benchmarks, self.fields, self.out, run=self.config.level == "behaviour")
        scan.complete(corpus.shards, workers, share)
        return scan


def _surviving_samples(corpus: Corpus, scan: Scan, judge: Judge) -> Iterator[tuple[str, str]]:
    """Only rows that the level keeps take part in deduplication, so one of each kind stays."""
    if judge.config.level == "pair":  # A benchmark function must not stand in for its like.
        judge = replace(judge, config=judge.config.model_copy(update={"level": "function"}))
    for shard in corpus.shards:
        matches = scan.matches(shard)
        for file in shard.files:
            for number, entry in enumerate(file.entries()):
                if isinstance(entry, Entry) and not judge.reason(entry.content, next(matches, [])):
                    row = entry.content
                    if code := examined_code(row, row_texts(row, scan.fields)):
                        yield entry_id(file, entry, number), code.code


def _refuse_overwriting(source: Path, out: Path) -> None:
    written = [(out / name).resolve() for name in (*_RESULTS, layout.SCAN, layout.PARTS)]
    place = source.resolve()
    if source.exists() and (place == out.resolve() or any(map(place.is_relative_to, written))):
        raise InputError(f"{source} would be overwritten. Choose another --out.")
    if (out / layout.PARTS).exists() and not has_begun(out):
        raise InputError(
            f"{out / layout.PARTS} comes from elsewhere and would be lost. Choose another --out."
        )


def _is_from_first_release(out: Path) -> bool:
    summary = out / layout.SUMMARY
    return has_ended(out) and summary.exists() and "scanned" not in read_json(summary)


def _warned(out: Path) -> dict[str, Any]:
    """The summary, whose warnings are repeated whenever the folder is asked for."""
    summary: dict[str, Any] = read_json(out / layout.SUMMARY)
    earlier = (
        f"{out} was made by an earlier version, which examined only a column of code. "
        "Choose another --out to examine every field."
    )
    for warning in summary.get("warnings", [earlier]):
        log.warning("%s", warning)
    return summary
