"""Time `generate` against running each of the same samples in a process of its own.

Ours is the whole command: composing, filtering, executing under two hash seeds and writing. The
peer only executes each finished sample once. It is the quickest process per sample that we know:
a fork of a small warm worker, on all cores, with no interpreter to start.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from cruxtune.core.types import Sample
from cruxtune.data_prep.generate import generate
from cruxtune.io.samples import read_samples
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Sandbox


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Wall seconds, and CPU seconds of this process and all that it started."""

    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall_before, cpu_before = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - wall_before, cpu() - cpu_before


def process_per_sample(samples: list[Sample], workers: int | None) -> None:
    payloads = ({"code": sample.code, "expression": sample.call} for sample in samples)
    with Sandbox(workers) as box:
        for sample, outcome in zip(samples, box.map(guest.evaluate, payloads), strict=True):
            if outcome.value != sample.output:
                raise SystemExit(f"{sample.id} does not reproduce: {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=20_000)
    parser.add_argument("--inputs", type=int, default=5)
    parser.add_argument("--peer-samples", type=int, default=20_000, help="how many the peer runs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        ours = timed(
            lambda: generate(
                options.functions, folder, inputs=options.inputs, workers=options.workers
            )
        )
        samples = list(islice(read_samples(Path(folder, "samples.jsonl")), options.peer_samples))
    peer = timed(lambda: process_per_sample(samples, options.workers))

    rates = {}
    for name, count, (wall, cpu) in (
        ("ours", options.functions * options.inputs, ours),
        ("peer", len(samples), peer),
    ):
        rates[name] = count / wall
        print(f"{name}: {rates[name]:,.0f} samples a second, {1000 * cpu / count:.2f} ms CPU each")
    ratio = rates["ours"] / rates["peer"]
    result = {**rates, "ratio": ratio, "unit": "samples per second"}
    print(json.dumps(result) if options.json else f"ratio: {ratio:.2f}")


if __name__ == "__main__":
    main()
