"""Synthesise functions into numbered shard files, which any process may write in any order."""

import shutil
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, tee
from json.encoder import encode_basestring_ascii as quote
from math import ceil
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.data import SourceConfig
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.files import open_atomic, read_json, read_jsonl, write_json, write_jsonl
from cruxtune.core.filters import FilterSet
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import DATA_RESULTS, SAMPLES, SUMMARY
from cruxtune.data_prep.card import Profile, data_card
from cruxtune.data_prep.execution.driver import replay
from cruxtune.data_prep.sources.synthesis.batch import Synthesised, synthesise
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

MAX_SHARD_FUNCTIONS = 1000
"""A few seconds of work, which is the most that a killed worker loses."""
_LIMITS = Limits(cpu_seconds=600, output_bytes=64 << 20)


def usual_filters(grammar: str) -> FilterSet:
    """The paper's would reject much of what the wide grammar adds."""
    return "runnable" if grammar == "wide" else "paper"


@dataclass(frozen=True)
class Shards:
    config: SourceConfig
    out: Path
    workers: int | None = None

    @property
    def folder(self) -> Path:
        return self.out / "shards"

    @property
    def size(self) -> int:
        """Small runs get small shards, to keep all cores busy. The samples do not depend on it."""
        return min(MAX_SHARD_FUNCTIONS, ceil(self.config.functions / 16))

    @property
    def planned(self) -> range:
        """The shards that would suffice if no function came twice."""
        return range(ceil(self.config.functions / self.size))

    def path(self, index: int) -> Path:
        return self.folder / f"{index:06}.jsonl"

    def write(self, indices: Sequence[int]) -> None:
        """Write those of the shards that are not there yet."""
        missing = [index for index in indices if not self.path(index).exists()]
        total, done = len(indices) * self.size, (len(indices) - len(missing)) * self.size
        with progress("Synthesising functions", total, done=done) as advance:
            for _ in self.read(missing):
                advance(self.size)

    def read(self, indices: Sequence[int]) -> Generator[list[Synthesised], None, None]:
        """The functions of each shard in turn. The workers run ahead on those that are missing."""
        missing = {index for index in indices if not self.path(index).exists()}
        with closing(self._synthesise([index for index in indices if index in missing])) as fresh:
            for index in indices:
                if index in missing:
                    functions = next(fresh)
                    write_jsonl(self.path(index), (function._asdict() for function in functions))
                else:
                    functions = [Synthesised(**row) for row in read_jsonl(self.path(index))]
                yield functions

    def _synthesise(self, indices: Sequence[int]) -> Generator[list[Synthesised], None, None]:
        config, driver = self.config, synthesise
        filters = config.filters.resolve(usual_filters(config.grammar))
        settings = config.model_dump(include={"seed", "inputs", "grammar"})
        settings |= {"filters": sorted(filters), "shares": config.difficulty_shares}
        if config.grammar == "wide" or "drill" in config.difficulty_shares:
            # Importing it compiles its rules, which the basic grammar need not wait for.
            from cruxtune.data_prep.sources.synthesis.wide.batch import synthesise as driver
        payloads = ({**settings, "numbers": [i * self.size, (i + 1) * self.size]} for i in indices)
        with Sandbox(self.workers) as box:
            outcomes = box.map(driver, payloads, _LIMITS, ahead=2 * box.workers)
            batches = ([Synthesised(*fields) for fields in _value(each)] for each in outcomes)
            yield from replayed(batches, box.workers) if "nondeterminism" in filters else batches


def write_synthesised(shards: Shards, benchmark: Benchmark | None) -> dict[str, Any]:
    """Write the missing shards, then `samples.jsonl` and `summary.json` in place of them all."""
    if all((shards.out / name).exists() for name in DATA_RESULTS):
        # Only the clearing up was interrupted.
        shutil.rmtree(shards.folder, ignore_errors=True)
        return dict(read_json(shards.out / SUMMARY))
    profile, reasons = Profile(), Counter[str]()
    with (
        progress("Synthesising functions", shards.config.functions) as advance,
        open_atomic(shards.out / SAMPLES) as file,
        closing(_distinct(shards, reasons)) as functions,
    ):
        for number, function in enumerate(functions):
            profile.add(function.code, function.pairs, features=function.features)
            file.write(_lines(function, number, shards.config))
            advance(1)
    rejected = {reason: count * shards.config.inputs for reason, count in reasons.items()}
    summary = {
        "source": "synthesis",
        "functions": profile.functions,
        "samples": profile.samples,
        "rejected": sum(rejected.values()),
        "reasons": dict(sorted(rejected.items())),
        "card": data_card(profile, rejected, benchmark),
    }
    write_json(shards.out / SUMMARY, summary)
    shutil.rmtree(shards.folder)
    return summary


def _lines(function: Synthesised, number: int, config: SourceConfig) -> str:
    """A function's rows. `json.dumps` on each would keep a dozen workers waiting."""
    code = quote(function.code)
    label = "" if isinstance(config.difficulty, str) else f', "difficulty": "{function.difficulty}"'
    return "".join(
        f'{{"id": "synth_{config.seed}_{number}_{index}", "code": {code}, '
        f'"input": {quote(arguments)}, "output": {quote(output)}{label}}}\n'
        for index, (arguments, output) in enumerate(function.pairs)
    )


def _distinct(shards: Shards, reasons: Counter[str]) -> Generator[Synthesised, None, None]:
    """The first so many distinct functions, with more shards written to make up for repeats."""
    wanted, seen = shards.config.functions, set[bytes]()
    indices = shards.planned
    while True:
        with closing(shards.read(indices)) as batches:
            for function in chain.from_iterable(batches):
                for reason in function.rejected:
                    reasons[reason] += 1
                digest = blake2b(function.code.encode(), digest_size=12).digest()
                if digest in seen:
                    reasons["duplicate"] += 1
                elif function.pairs:
                    seen.add(digest)
                    yield function
                    if len(seen) == wanted:
                        return
        indices = range(indices.stop, indices.stop + ceil((wanted - len(seen)) / shards.size))


def replayed(batches: Iterator[list[Synthesised]], workers: int) -> Iterator[list[Synthesised]]:
    """Run everything again under another hash seed. A function that differs loses its pairs."""
    batches, again = tee(batches)
    programs = ([(f.code, "f", [call for call, _ in f.pairs]) for f in batch] for batch in again)
    with Sandbox(ceil(workers / 4), hash_seed=1) as box:
        outcomes = box.map(replay, programs, _LIMITS, ahead=box.workers)
        for outcome, batch in zip(outcomes, batches, strict=True):
            yield [
                function
                if outputs == [output for _, output in function.pairs]
                else function._replace(pairs=[], rejected=[*function.rejected, "nondeterminism"])
                for function, outputs in zip(batch, _value(outcome), strict=True)
            ]


def _value(outcome: Outcome) -> Any:
    if outcome.status != "ok":
        raise CruxtuneError(
            f"A batch of functions failed in the sandbox ({outcome.status}: {outcome.detail}). "
            "The finished shards are kept; run the command again to carry on."
        )
    return outcome.value
