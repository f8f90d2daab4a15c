"""Rows a second through `minhash`, against the usual datasketch loop over the same file.

    python benchmarks/decontam.py --benchmark cruxeval.jsonl --json

The peer sketches each row's raw token 5-grams, asks a `MinHashLSH` of the benchmark, and writes the
row to one of two files. It is tuned: batched updates, and permutations that are drawn once. It is
also timed with a cache by code. CPU seconds are shown too, since only our side uses every core.
"""

import argparse
import json
import re
import resource
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from datasketch import MinHash, MinHashLSH

from cruxtune.cli.tables import print_table
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.data_prep.generate import generate
from cruxtune.decontam.stage import remove_matches
from cruxtune.io.benchmarks import load_benchmark

TOKEN = re.compile(r"\w+|\S")


def datasketch_loop(samples: Path, benchmark: Benchmark, out: Path, *, cached: bool) -> None:
    blank = MinHash(num_perm=128)

    def sketch(code: str) -> MinHash:
        tokens, signature = TOKEN.findall(code), blank.copy()
        signature.update_batch(
            {" ".join(tokens[i : i + 5]).encode() for i in range(len(tokens) - 4)}
        )
        return signature

    def matches(code: str) -> list[str]:
        return index.query(sketch(code))

    index = MinHashLSH(threshold=DecontamConfig().threshold, num_perm=128)
    for item in benchmark.samples:
        index.insert(item.id, sketch(item.code))
    ask = cache(matches) if cached else matches
    with (
        samples.open() as lines,
        (out / "kept.jsonl").open("w") as kept,
        (out / "removed.jsonl").open("w") as removed,
    ):
        for line in lines:
            (removed if ask(json.loads(line)["code"]) else kept).write(line)


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work: Callable[[Path], object]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        # Deep enough that no folder beside it holds stored matches.
        out = Path(scratch, "alone", "out")
        out.mkdir(parents=True)
        wall, cpu = time.perf_counter(), cpu_seconds()
        work(out)
        return time.perf_counter() - wall, cpu_seconds() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK")
    parser.add_argument("--samples", type=Path, help="default: generate them")
    parser.add_argument("--functions", type=int, default=20_000, help="to generate, 5 inputs each")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    benchmark = load_benchmark(arguments.benchmark)
    with tempfile.TemporaryDirectory() as scratch:
        samples = arguments.samples or Path(scratch, "samples.jsonl")
        if not arguments.samples:
            generate(functions=arguments.functions, inputs=5, out=Path(scratch))
        with samples.open("rb") as lines:
            rows = sum(1 for _ in lines)
        times = {
            "ours": timed(lambda out: remove_matches(samples, [benchmark], DecontamConfig(), out)),
            "peer": timed(lambda out: datasketch_loop(samples, benchmark, out, cached=False)),
            "cached_peer": timed(lambda out: datasketch_loop(samples, benchmark, out, cached=True)),
        }
    speeds = {name: rows / wall for name, (wall, _) in times.items()}
    print_table(
        (f"{rows:,} rows", "seconds", "CPU seconds", "rows a second"),
        ((n, f"{wall:.1f}", f"{cpu:.1f}", f"{speeds[n]:,.0f}") for n, (wall, cpu) in times.items()),
    )
    if arguments.json:
        ratio = speeds["ours"] / speeds["peer"]
        print(json.dumps({**speeds, "ratio": ratio, "unit": "rows a second"}))


if __name__ == "__main__":
    main()
