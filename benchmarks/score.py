"""Time the whole `cruxtune score` command against the leaderboard's way of scoring.

The peer starts a `multiprocessing.Manager` and a `Process` for each generation, on all cores.
It is timed without Python's start-up and without writing a result; ours is timed with both, with
the sandbox on, both rule sets and their intervals, and a new output folder each time.
"""

import argparse
import ast
import builtins
import io
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.generations import generations_in, read_object
from cruxtune.io.benchmarks import benchmark_source, load_benchmark
from cruxtune.programs.containment import HARMLESS_BUILTINS
from cruxtune.programs.expressions import parse_statements
from cruxtune.sandbox import landlock
from cruxtune.sandbox.libc import prctl
from cruxtune.sandbox.pool import available_cores

DEFAULT_FILES = ("codellama-7b_temp0.2_output.json", "gpt-4-0613_temp0.2_input.json")
RISKY_BUILTINS = set(vars(builtins)) - HARMLESS_BUILTINS
TIME_LIMIT = 3
NO_NEW_PRIVILEGES = 38
LIBRARIES = (f"{sys.base_prefix}/lib", "/usr/lib", "/lib", "/etc/ld.so.cache")
FORK = multiprocessing.get_context("fork")


def confine(scratch: str) -> None:
    """Keep a worker of the peer from the user's files, once, at no cost to it."""
    tempfile.tempdir = scratch
    if landlock.version():
        prctl(NO_NEW_PRIVILEGES, 1)
        landlock.enforce(landlock.build_ruleset(LIBRARIES, [scratch, os.devnull]))


def peer_child(program: str, passes: list[bool]) -> None:
    def interrupt(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, interrupt)
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
        suppress(BaseException),
    ):
        signal.alarm(TIME_LIMIT)
        exec(program, {})
        signal.alarm(0)
        passes.append(True)


def peer_item(sample: Sample, texts: list[str], task: PredictionTask) -> int:
    """How many of one item's generations pass."""
    count = 0
    for text in texts:
        if "f(" not in text if task == "input" else sample.call in text:
            continue
        with FORK.Manager() as manager:
            passes = manager.list()
            program = f"{sample.code}\nassert {sample.output} == {text}"
            child = FORK.Process(target=peer_child, args=(program, passes))
            child.start()
            child.join(TIME_LIMIT + 1)
            child.kill()
            count += len(passes)
    return count


def refuse_risky(generations: dict[str, list[str]], file: Path) -> None:
    """The peer may use processes and sockets, so it gets only answers made of plain values."""
    for item, texts in generations.items():
        for text in filter(is_risky, set(texts)):
            sys.exit(f"{file}: {item} holds {text!r}, which the peer would run unconfined.")


def is_risky(text: str) -> bool:
    for statement in parse_statements(f"assert 0 == {text}") or []:
        for node in ast.walk(statement):
            match node:
                case ast.Import() | ast.ImportFrom():
                    return True
                case ast.Name(name) if name.startswith("__") or name in RISKY_BUILTINS:
                    return True
                case ast.Attribute(_, name) if name.startswith("__") or name.endswith("_frame"):
                    return True
    return False


def time_ours(
    generations: dict[str, list[str]], task: PredictionTask, benchmark: str
) -> tuple[float, dict[str, int], int]:
    """Seconds, each item's passes, and the number of time-outs."""
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "generations.json"), Path(folder, "out")
        file.write_text(json.dumps(generations))
        command = [sys.executable, "-m", "cruxtune", "score", file, "--task", task, "--out", out]
        command += ["--rules", "reference", "--benchmark", benchmark, "--subset"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr)
        scored = json.loads((out / "scored.json").read_text())
    passes = {item: sum(results) for item, results in scored["raw_scored_generations"].items()}
    return seconds, passes, scored["reference"]["kinds"]["timeout"]


def measure(file: Path, options: argparse.Namespace) -> dict[str, object]:
    task: PredictionTask = "input" if file.stem.endswith("input") else "output"
    samples = load_benchmark(options.benchmark).samples[: options.items]
    everything = generations_in(read_object(file), file)
    generations = {sample.id: everything[sample.id] for sample in samples}
    refuse_risky(generations, file)

    runs = [time_ours(generations, task, options.benchmark) for _ in range(options.repeats)]
    ours = statistics.median(seconds for seconds, _, _ in runs)
    _, passes, timeouts = runs[0]

    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(available_cores(), FORK, confine, (scratch,)) as pool,
    ):
        counts = list(pool.map(peer_item, samples, generations.values(), [task] * len(samples)))
    peer = time.perf_counter() - start

    return {
        "ours": round(ours, 3),
        "peer": round(peer, 3),
        "ratio": round(peer / ours, 1),
        "file": file.name,
        "generations": sum(map(len, generations.values())),
        "timeouts": timeouts,
        "differing": [s.id for s, n in zip(samples, counts, strict=True) if passes[s.id] != n],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        help="generations named *_input.json or *_output.json; by default, two files with no "
        "time-outs from the folder published/ beside the benchmark",
    )
    parser.add_argument("--benchmark", default=benchmark_source(), help="CRUXEval, as a file")
    parser.add_argument("--items", type=int, help="score only the first N items of each file")
    parser.add_argument("--repeats", type=int, default=3, help="runs of ours; the median counts")
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    options = parser.parse_args()
    published = Path(options.benchmark).parent / "published"
    files = options.files or [published / name for name in DEFAULT_FILES]
    if missing := [file for file in files if not file.is_file()]:
        parser.error(f"{missing[0]} does not exist. Name the files, and give --benchmark.")

    rows = []
    for file in files:
        rows.append(row := measure(file, options))
        print(
            "{file}: {generations:,} generations, {timeouts} time-outs; ours {ours:.2f} s, "
            "peer {peer:.1f} s, {ratio} times as fast; passes differ on {differing}".format(**row),
            flush=True,
        )
    if options.json:
        weakest = min(rows, key=lambda row: row["ratio"])
        summary = {key: weakest[key] for key in ("ours", "peer", "ratio")}
        print(json.dumps({**summary, "unit": "seconds", "cores": available_cores(), "files": rows}))


if __name__ == "__main__":
    main()
