"""The default level against datatrove's n-gram filter, on a corpus of prose and code.

    python benchmarks/decontam_corpus.py --json

Each side indexes the benchmark, reads the same shards and writes what it keeps, on all cores.
datatrove splits at whitespace in place of spaCy, and does not compress. The `peer` also skips the
costly handling of diacritics and spaces, which catches nothing more here. A further row keeps it.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import resource
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from random import Random
from statistics import mean, median

import psutil
from datatrove.executor.local import LocalPipelineExecutor
from datatrove.pipeline.decont.n_grams import NGramsDecontConfig, NGramsDecontFilter
from datatrove.pipeline.readers.jsonl import JsonlReader
from datatrove.pipeline.writers.jsonl import JsonlWriter
from datatrove.utils.hashing import HashConfig
from datatrove.utils.text import TextNormConfig, ngrams, simplify_text
from datatrove.utils.word_tokenizers import WordTokenizer
from wrappings import WRAPPINGS, prose, renamed, source_files

from cruxtune.cli.tables import print_table
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.decontam.ngrams import NGRAM_WORDS
from cruxtune.decontam.stage import decontaminate
from cruxtune.io.benchmarks import benchmark_source, load_benchmark
from cruxtune.sandbox.pool import available_cores

SHARES = {"chat with code": 0.75, "source file": 0.1, "verbatim": 0.075, "renamed": 0.075}
"""Of the rows that have code. The others are prose."""
TUNED = TextNormConfig(norm_whitespace=False, norm_unicode_diacritics=False)
TEST_DATA = Path(os.environ.get("CRUXTUNE_TEST_DATA", "../shared/data"))


class Whitespace(WordTokenizer):
    word_tokenize = staticmethod(str.split)
    sent_tokenize = span_tokenize = None


def unrelated_functions() -> list[str]:
    """MBPP's, and the model-written ones."""
    with gzip.open(TEST_DATA / "code-generation" / "MBPP.jsonl.gz") as lines:
        tasks = list(map(json.loads, lines))
    written = (row for path in TEST_DATA.glob("llm-written/*.jsonl") for row in read_jsonl(path))
    codes = [task["prompt"] + (task["canonical_solution"] or "") for task in tasks]
    return sorted({*codes, *(row["snippet"] for row in written)})


def rows(benchmark: str, characters: int, code: float, seed: int) -> Iterator[dict[str, str]]:
    """No two are the same. A function or a file recurs, but seldom within one block of rows."""
    rng, items = Random(seed), load_benchmark(benchmark, code_only=True).samples
    functions, files = unrelated_functions(), source_files()
    wrappings = [wrap for name, wrap in WRAPPINGS.items() if name != "in a source file"]
    weights, number = [1 - code, *(code * share for share in SHARES.values())], 0
    while characters > 0:
        (kind,), number = rng.choices(["prose", *SHARES], weights), number + 1
        if kind == "prose":
            text = prose(rng, rng.randint(2, 20))
        elif kind == "source file":
            text = f"# {seed} {number}\n{rng.choice(files).read_text(errors='replace')}"
        else:
            if kind == "chat with code":
                block = f"```python\n{rng.choice(functions)}\n```"
            else:
                item = rng.choice(items)
                block = rng.choice(wrappings)(item.code if kind == "verbatim" else renamed(item))
            text = f"{prose(rng, 2)}\n\n{block}\n\n{prose(rng, 3)}"
        characters -= len(text)
        yield {"id": f"{kind}:{seed}:{number}", "text": text}


def write_corpus(folder: Path, benchmark: str, megabytes: float, code: float, shards: int) -> None:
    characters = int(megabytes * 1e6 / shards)
    for shard in range(shards):
        write_jsonl(folder / f"{shard}.jsonl", rows(benchmark, characters, code, shard))


def ours(corpus: Path, benchmark: str, out: Path) -> None:
    decontaminate(corpus, out, benchmarks=[benchmark])


def datatrove(corpus: Path, benchmark: str, out: Path, norm: TextNormConfig) -> None:
    config = NGramsDecontConfig(NGRAM_WORDS, norm_config=norm, hash_config=HashConfig(64, "sha1"))
    step = NGramsDecontFilter(str(out), config, language=Whitespace())
    # Its indexer needs lighteval, and its hash an older xxhash. Python's own hash is no slower.
    step.hash_func = hash
    step._index_hashes = {
        hash(" ".join(gram)): "benchmark"
        for item in load_benchmark(benchmark, code_only=True).samples
        for gram in ngrams(simplify_text(item.code, norm).split(), NGRAM_WORDS)
    }
    pipeline = [JsonlReader(str(corpus)), step, JsonlWriter(str(out / "kept"), compression=None)]
    os.dup2(os.open(out / "log", os.O_WRONLY | os.O_CREAT), 2)
    tasks, logs = available_cores(), str(out / "logs")
    LocalPipelineExecutor(pipeline, tasks, logging_dir=logs, start_method="fork").run()


@contextmanager
def running(work: Callable[[Path], None], out: Path) -> Iterator[BaseProcess]:
    """In a process of its own, with no earlier run's files left to be written out."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    os.sync()
    process = multiprocessing.get_context("fork").Process(target=work, args=(out,))
    process.start()
    yield process
    process.join()
    if process.exitcode:
        raise SystemExit(f"{out.parents[1].name} failed.")


def timed(work: Callable[[Path], None], out: Path) -> tuple[float, float]:
    """Seconds and CPU seconds."""
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with running(work, out):
        start = time.perf_counter()
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def memory(work: Callable[[Path], None], out: Path) -> dict[str, float]:
    """Over all its processes, shared pages once. Sampling slows them, so this run is not timed."""
    sizes = []
    with running(work, out) as process:
        while process.is_alive():
            with suppress(psutil.Error):
                family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                sizes.append(sum(member.memory_full_info().pss for member in family) / 2**20)
            process.join(0.1)
    return {"median_mib": median(sizes), "peak_mib": max(sizes)}


def kinds(folder: Path) -> Counter[str]:
    shards = folder.rglob("*.jsonl")
    return Counter(row["id"].partition(":")[0] for path in shards for row in read_jsonl(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK")
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--code", type=float, default=0.2, help="the share of rows that have code")
    parser.add_argument("--rounds", type=int, default=6, help="the mean time counts")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    benchmark, megabytes = benchmark_source(arguments.benchmark), arguments.megabytes
    with tempfile.TemporaryDirectory() as name:
        corpus, tenth = Path(name, "corpus"), Path(name, "tenth")
        shards = 4 * available_cores()
        write_corpus(corpus, benchmark, megabytes, arguments.code, shards)
        # A smaller corpus has fewer shards, not smaller ones.
        write_corpus(tenth, benchmark, megabytes / 10, arguments.code, -(-shards // 10))
        sides = {
            "ours": partial(ours, corpus, benchmark),
            "peer": partial(datatrove, corpus, benchmark, norm=TUNED),
            "peer, untuned": partial(datatrove, corpus, benchmark, norm=TextNormConfig()),
        }
        # Deep enough that no folder beside it holds stored matches.
        outs = {side: Path(name, side, "alone", "out") for side in [*sides, "small"]}
        # By turns, so that a machine whose speed drifts treats all alike.
        times = defaultdict(list)
        for side in [*["ours", "peer"] * arguments.rounds, "peer, untuned"]:
            times[side].append(timed(sides[side], outs[side]))
        results, given = {}, kinds(corpus)
        for side, work in sides.items():
            seconds, cpu = map(mean, zip(*times[side], strict=True))
            results[side] = {"seconds": seconds, "cpu_seconds": cpu} | memory(work, outs[side])
            kept = kinds(outs[side] / "kept")
            results[side] |= {kind: 100 - 100 * kept[kind] / given[kind] for kind in sorted(given)}
        small = memory(partial(ours, tenth, benchmark), outs["small"])
    costs = "seconds", "CPU seconds", "median MiB", "peak MiB"
    print_table(
        (f"{megabytes:g} MB", *costs, *(f"{kind}, %" for kind in sorted(given))),
        ((side, *(f"{value:.1f}" for value in row.values())) for side, row in results.items()),
    )
    print(
        f"With a tenth of the corpus, ours has a median of {small['median_mib']:.0f} MiB "
        f"and a peak of {small['peak_mib']:.0f} MiB."
    )
    if arguments.json:
        speeds = {side: megabytes / results[side]["seconds"] for side in ("ours", "peer")}
        ratios = {
            "ratio": speeds["ours"] / speeds["peer"],
            "cpu_ratio": results["peer"]["cpu_seconds"] / results["ours"]["cpu_seconds"],
            "untuned_ratio": results["peer, untuned"]["seconds"] / results["ours"]["seconds"],
            "memory_growth": results["ours"]["peak_mib"] / small["peak_mib"],
            "median_memory_growth": results["ours"]["median_mib"] / small["median_mib"],
        }
        print(json.dumps({**speeds, **ratios, "unit": "MB a second", "sides": results}))


if __name__ == "__main__":
    main()
