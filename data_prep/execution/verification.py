"""Execute untrusted rows, and write each to `samples.jsonl` or `rejected.jsonl`."""

import ast
import json
import shutil
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import hash_value, open_atomic, read_json, write_text
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import REJECTED, SAMPLES
from cruxtune.core.types import Rejection, Sample
from cruxtune.data_prep.card import Profile, data_card
from cruxtune.data_prep.execution.executor import Executor, Verdict
from cruxtune.io.rows import Row
from cruxtune.io.samples import UniqueIds

ROWS_PER_SHARD = 2048
LISTED_CORRECTIONS = 100

Candidate = tuple[Row, Sample] | Rejection


def verify_rows(
    candidates: Iterable[Candidate],
    out: Path,
    *,
    filters: frozenset[str],
    benchmark: Benchmark | None,
    workers: int | None,
) -> dict[str, Any]:
    """Return the summary. Verdicts are saved a shard at a time, so a rerun carries on."""
    tally, shards = _Tally(), out / "verdicts"
    with (
        Executor(filters, workers) as executor,
        open_atomic(out / SAMPLES) as kept,
        open_atomic(out / REJECTED) as rejected,
        progress("Running rows", None) as advance,
    ):
        remaining = iter(candidates)
        while shard := list(islice(remaining, ROWS_PER_SHARD)):
            verdicts = _verdicts(executor, shard, shards)
            for item in shard:
                result = item if isinstance(item, Rejection) else tally.take(*item, next(verdicts))
                if isinstance(result, Rejection):
                    tally.count(result)
                file = rejected if isinstance(result, Rejection) else kept
                file.write(json.dumps(result.to_row()) + "\n")
            advance(len(shard))
    shutil.rmtree(shards, ignore_errors=True)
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
    corrected: int = 0
    corrections: list[dict[str, Any]] = field(default_factory=list)

    def count(self, rejection: Rejection) -> None:
        self.reasons[rejection.reason] += 1
        if rejection.reason not in self.first_rejections:
            place = f"{rejection.fields.get('file', '')} line {rejection.line}".lstrip()
            # Escaped, since a program's own words may hold anything, terminal codes included.
            self.first_rejections[rejection.reason] = f"{place}: {rejection.detail}".encode(
                "unicode_escape"
            ).decode()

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
        if sample.output and not _says_the_same(sample.output, verdict.output):
            extra = {**extra, "stated_output": sample.output}
            self.corrected += 1
            if self.corrected <= LISTED_CORRECTIONS:
                change = {"stated": sample.output[:200], "output": verdict.output[:200]}
                self.corrections.append({"id": name, "line": row.line, **change})
        return replace(sample, id=name, output=verdict.output, extra=extra)


def _says_the_same(stated: str, output: str) -> bool:
    """Other quotes or spaces are no correction, but `1` for `True` is."""
    if stated == output:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            claimed, true = ast.literal_eval(stated.strip()), ast.literal_eval(output)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        return False
    return type(claimed) is type(true) and bool(claimed == true)
