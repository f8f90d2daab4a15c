"""Execute untrusted rows, and write each to `samples.jsonl` or `rejected.jsonl`."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value, open_atomic, read_json, write_text
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import REJECTED, SAMPLES
from cruxtune.core.types import Rejection, Sample
from cruxtune.data_prep.card import Profile, data_card
from cruxtune.data_prep.execution.executor import Executor, Verdict
from cruxtune.data_prep.execution.stated_outputs import agrees, says_the_same
from cruxtune.io.rows import Row
from cruxtune.io.samples import Candidate, Reading, UniqueIds

ROWS_PER_SHARD = 2048
LISTED_CORRECTIONS = 100
FEWEST_TO_DOUBT = 3
"""One or two wrong outputs say nothing about how a file was read."""

_Judged = list[tuple[Candidate, Verdict]]


def verify_rows(
    rows: Iterable[list[Reading]],
    out: Path,
    *,
    filters: frozenset[str],
    benchmark: Benchmark | None,
    workers: int | None,
    correct_outputs: bool = True,
) -> dict[str, Any]:
    """Return the summary. Verdicts are saved a shard at a time, so a rerun carries on.

    Without `correct_outputs`, rows whose stated outputs are mostly wrong are refused as misread.
    """
    tally, shards = _Tally(), out / "verdicts"
    with (
        Executor(filters, workers) as executor,
        open_atomic(out / SAMPLES) as kept,
        open_atomic(out / REJECTED) as rejected,
        progress("Running rows", None) as advance,
    ):
        for shard in _shards(rows):
            for item, verdict in chain.from_iterable(_best_readings(executor, shard, shards)):
                result = item if isinstance(item, Rejection) else tally.take(*item, verdict)
                if isinstance(result, Rejection):
                    tally.count(result)
                file = rejected if isinstance(result, Rejection) else kept
                file.write(json.dumps(result.to_row()) + "\n")
            advance(len(shard))
        shutil.rmtree(shards, ignore_errors=True)
        if not correct_outputs:
            tally.refuse_misreading()
    return {
        "rows": tally.profile.samples + tally.reasons.total(),
        "functions": tally.profile.functions,
        "samples": tally.profile.samples,
        "rejected": tally.reasons.total(),
        "corrected": tally.corrected,
        "renamed_ids": tally.ids.renamed,
        "filters": sorted(filters),
        "reasons": dict(tally.reasons.most_common()),
        "first_rejections": tally.first_rejections,
        "corrections": tally.corrections,
        "card": data_card(tally.profile, tally.reasons, benchmark),
    }


def _shards(rows: Iterable[list[Reading]]) -> Iterator[list[list[Reading]]]:
    shard, pairs = [], 0
    for readings in rows:
        shard.append(readings)
        if (pairs := pairs + len(readings[0])) >= ROWS_PER_SHARD:
            yield shard
            shard, pairs = [], 0
    if shard:
        yield shard


def _best_readings(executor: Executor, shard: list[list[Reading]], folder: Path) -> list[_Judged]:
    """For each row, the first of the readings that fit its code best."""
    best: list[_Judged] = [[] for _ in shard]
    fits = [(-1.0, -1.0)] * len(shard)
    for rank in range(max(map(len, shard))):
        tried = [
            (n, row[rank]) for n, row in enumerate(shard) if rank < len(row) and fits[n][0] < 1
        ]
        verdicts = _verdicts(executor, [item for _, reading in tried for item in reading], folder)
        for number, reading in tried:
            judged = [
                (c, Verdict() if isinstance(c, Rejection) else next(verdicts)) for c in reading
            ]
            fit = _fit(judged) if len(shard[number]) > 1 else (1, 1)
            if fit > fits[number]:
                best[number], fits[number] = judged, fit
    return best


def _fit(judged: _Judged) -> tuple[float, float]:
    """The share of the pairs that give their stated output, and then the share that run at all."""
    ran = [
        (item[1].output, verdict)
        for item, verdict in judged
        if not isinstance(item, Rejection) and verdict.reason not in ("exception", "bad_input")
    ]
    confirmed = sum(
        bool(stated) and not verdict.reason and agrees(stated, verdict.output)
        for stated, verdict in ran
    )
    return confirmed / len(judged), len(ran) / len(judged)


def _verdicts(executor: Executor, shard: list[Candidate], folder: Path) -> Iterator[Verdict]:
    samples = [item[1] for item in shard if not isinstance(item, Rejection)]
    saved = folder / f"{hash_value([[s.code, s.call] for s in samples])[:32]}.json"
    if saved.exists():
        return (Verdict(*values) for values in read_json(saved))
    verdicts = executor.run(samples)
    write_text(saved, json.dumps([astuple(verdict) for verdict in verdicts]))
    return iter(verdicts)


@dataclass
class _Tally:
    profile: Profile = field(default_factory=Profile)
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejections: dict[str, str] = field(default_factory=dict)
    ids: UniqueIds = field(default_factory=UniqueIds)
    code_hashes: set[int] = field(default_factory=set)
    stated: int = 0
    contradicted: int = 0
    first_contradiction: str = ""
    corrected: int = 0
    corrections: list[dict[str, Any]] = field(default_factory=list)

    def count(self, rejection: Rejection) -> None:
        self.reasons[rejection.reason] += 1
        if rejection.reason not in self.first_rejections:
            place = f"{rejection.fields.get('file', '')} line {rejection.line}".lstrip()
            self.first_rejections[rejection.reason] = _escaped(f"{place}: {rejection.detail}")

    def refuse_misreading(self) -> None:
        if self.contradicted >= FEWEST_TO_DOUBT and 2 * self.contradicted > self.stated:
            raise InputError(
                f"{self.contradicted:,} of {self.stated:,} stated outputs are not what the code "
                "gives, so the rows were probably misread, and nothing was imported. For example, "
                f"{self.first_contradiction}. Name the right columns with --column FIELD=NAME "
                "(data.columns in a run). If the stated outputs really are wrong, add "
                "--correct-outputs (data.correct_outputs=true)."
            )

    def take(self, row: Row, sample: Sample, verdict: Verdict) -> Sample | Rejection:
        if verdict.reason:
            return row.rejected(verdict.reason, verdict.detail)
        pairs = [(sample.input, verdict.output)]
        if hash(sample.code) in self.code_hashes:
            self.profile.add_pairs(pairs)
        else:
            self.code_hashes.add(hash(sample.code))
            self.profile.add(sample.code, pairs, features=verdict.features)
        name, extra = self.ids.claim(sample.id), sample.extra
        self.stated += bool(sample.output)
        if sample.output and not says_the_same(sample.output, verdict.output):
            if not agrees(sample.output, verdict.output):
                self.contradicted += 1
                self.first_contradiction = self.first_contradiction or _escaped(
                    f"{row.file} line {row.line} states {sample.output[:80]}, but was read as "
                    f"{sample.call[:120]}, which gives {verdict.output[:80]}".lstrip()
                )
            extra = {**extra, "stated_output": sample.output}
            self.corrected += 1
            if self.corrected <= LISTED_CORRECTIONS:
                change = {"stated": sample.output[:200], "output": verdict.output[:200]}
                self.corrections.append({"id": name, "line": row.line, **change})
        return replace(sample, id=name, output=verdict.output, extra=extra)


def _escaped(text: str) -> str:
    """A program's own words may hold anything, terminal codes included."""
    return text.encode("unicode_escape").decode()
