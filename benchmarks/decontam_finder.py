"""How many wrapped copies of a benchmark the default level catches, and what else it flags.

python benchmarks/decontam_finder.py --benchmark cruxeval.jsonl --json
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from random import Random

from wrappings import WRAPPINGS, as_script, fenced, prose, renamed, source_files

from cruxtune.cli.tables import print_table
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.types import Sample
from cruxtune.decontam.detector import Detector
from cruxtune.decontam.matches import list_items
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.sandbox.pool import Sandbox

THRESHOLD = DecontamConfig().threshold


def flagged(detector: Detector, sandbox: Sandbox, texts: Iterable[str]) -> float:
    found = detector.examine(({"text": text} for text in texts), sandbox)
    removed = [findings.deciding(THRESHOLD) is not None for findings in found]
    return 100 * sum(removed) / len(removed)


def caught(detector: Detector, sandbox: Sandbox, texts: dict[int, str]) -> float:
    """A match counts only if it is with the item that was copied."""
    found = detector.examine(({"text": text} for text in texts.values()), sandbox)
    removed = [
        findings._replace(hits=[h for h in findings.hits if h.item == item]).deciding(THRESHOLD)
        for item, findings in zip(texts, found, strict=True)
    ]
    return 100 * sum(hit is not None for hit in removed) / len(removed)


def scripts(items: Sequence[tuple[int, Sample]], *, reading: bool) -> dict[int, str]:
    return {n: fenced(code) for n, item in items if (code := as_script(item, reading=reading))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK")
    parser.add_argument("--items", type=int, help="wrap only so many, drawn at random")
    parser.add_argument("--chats", type=int, default=5000, help="with no code")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    benchmark, rng = load_benchmark(arguments.benchmark, code_only=True), Random(0)
    items = list(enumerate(benchmark.samples))
    items = rng.sample(items, min(arguments.items or len(items), len(items)))
    copies = {
        "verbatim": {number: item.code for number, item in items},
        "renamed": {number: renamed(item) for number, item in items},
    }
    with Sandbox() as sandbox:
        tools = Detector(list_items([benchmark]), sandbox), sandbox
        rates = {
            name: {
                kind: caught(*tools, {number: wrap(code) for number, code in codes.items()})
                for kind, codes in copies.items()
            }
            for name, wrap in WRAPPINGS.items()
        }
        others = {
            "chats with no code": flagged(*tools, (prose(rng, 6) for _ in range(arguments.chats))),
            "source files": flagged(
                *tools, (p.read_text(errors="replace") for p in source_files())
            ),
        }
        if any(item.input for _, item in items):
            others["scripts that assign"] = caught(*tools, scripts(items, reading=False))
            others["scripts that read"] = caught(*tools, scripts(items, reading=True))
    print_table(
        (f"{len(items)} items", *copies),
        ((name, *(f"{rate:.1f}%" for rate in row.values())) for name, row in rates.items()),
    )
    print_table(("", "removed"), ((name, f"{rate:.1f}%") for name, rate in others.items()))
    if arguments.json:
        print(json.dumps(rates | others))


if __name__ == "__main__":
    main()
