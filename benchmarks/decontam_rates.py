"""How many rewrites of the benchmark each level catches, and how many other functions it flags.

    python benchmarks/decontam_rates.py --benchmark cruxeval.jsonl --unrelated a.jsonl b.jsonl

Rewrites are given as code alone, so nothing is learnt from their inputs and outputs.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from cruxtune.cli.tables import print_table
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS, DecontamConfig
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.types import Rejection, Sample
from cruxtune.decontam.stage import remove_matches
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.io.samples import read_user_samples
from cruxtune.programs.rewrite.rewriter import HELDOUT_KINDS, KINDS, behaving_alike, rewrite
from cruxtune.sandbox.pool import Sandbox

TUNED_KINDS = [kind for kind in KINDS if kind not in HELDOUT_KINDS]


def rewrites(items: Sequence[Sample], seed: int) -> Iterator[Sample]:
    """Four of each item: a tuned kind, a stack of them, an untuned kind, and a stack with one."""
    rng = Random(seed)
    for item in items:
        plans = {
            "tuned kinds, one": [[kind] for kind in rng.sample(TUNED_KINDS, len(TUNED_KINDS))],
            "tuned kinds, four stacked": [rng.sample(TUNED_KINDS, 4)],
            "untuned kinds, one": [[k] for k in rng.sample(HELDOUT_KINDS, len(HELDOUT_KINDS))],
            "untuned kind on three tuned": [
                [*rng.sample(TUNED_KINDS, 3), kind]
                for kind in rng.sample(HELDOUT_KINDS, len(HELDOUT_KINDS))
            ],
        }
        for group, choices in plans.items():
            # The last kind must be one that applies to this function.
            fitting = (kinds for kinds in choices if rewrite(item, kinds[-1:], seed))
            if rewritten := rewrite(item, kinds := next(fitting, choices[0]), seed):
                yield replace(rewritten, extra={"group": f"rewrites: {group}", "kinds": kinds})


def rows(benchmark: Benchmark, arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    with Sandbox() as sandbox:
        items = benchmark.samples[: arguments.items]
        for sample in behaving_alike(rewrites(items, arguments.seed), sandbox):
            yield {"code": sample.code, **sample.extra}
    for path in arguments.unrelated:
        read = read_user_samples(path, code_only=True)
        distinct = {row[1].code: row[1] for row in read if not isinstance(row, Rejection)}
        for sample in list(distinct.values())[: arguments.functions]:
            pair = {"input": sample.input, "output": sample.output}
            yield {"code": sample.code, **pair, "group": f"unrelated: {path.name}"}
            # A comment makes it a function of its own, which learns nothing from the row above.
            yield {"code": f"{sample.code}\n#", "group": f"unrelated, code alone: {path.name}"}


def rates(out: Path) -> dict[str, dict[str, float]]:
    """By group, its size and the percentage that each level removes."""
    lowest = defaultdict(list)
    for name in ("removed", "kept"):
        for row in read_jsonl(out / f"{name}.jsonl"):
            lowest[row["group"]].append(LEVELS.index(row["level"]) if "level" in row else 99)
    return {
        group: {"functions": len(found)}
        | {
            level: 100 * sum(each <= place for each in found) / len(found)
            for place, level in enumerate(LEVELS[2:], 2)
        }
        for group, found in sorted(lowest.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK")
    parser.add_argument("--unrelated", type=Path, nargs="*", default=[], metavar="FILE")
    parser.add_argument("--items", type=int, help="rewrite only the first ITEMS")
    parser.add_argument("--functions", type=int, default=5000, help="of each unrelated file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the removals here, to read them")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    benchmark = load_benchmark(arguments.benchmark)
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        write_jsonl(out / "samples.jsonl", rows(benchmark, arguments))
        remove_matches(out / "samples.jsonl", [benchmark], DecontamConfig(level="behaviour"), out)
        found = rates(out)
    print_table(
        ("group", "functions", *LEVELS[2:]),
        (
            (group, row["functions"], *(f"{row[level]:.1f}%" for level in LEVELS[2:]))
            for group, row in found.items()
        ),
    )
    if arguments.json:
        print(json.dumps(found))


if __name__ == "__main__":
    main()
