"""How many scripts and rephrasings the `behaviour` level catches, and how much other code it flags.

    python benchmarks/decontam_behaviour.py --benchmark cruxeval.jsonl --scripts 100
    python benchmarks/decontam_behaviour.py --benchmark HumanEval.jsonl.gz \\
        --rephrased mine.jsonl --unrelated MBPP.jsonl.gz --library 40

A script counts only if it gives its item's result, and a rephrasing (a row of `task_id` and `code`,
whose last function is the solution) only if it passes its item's tests.
"""

import argparse
import json
import re
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from script_styles import STYLES, as_script

from cruxtune.cli.tables import print_table
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.types import Rejection, Sample
from cruxtune.decontam.behaviour.item_inputs import find_callee
from cruxtune.decontam.stage import decontaminate
from cruxtune.io.benchmarks import benchmark_source, load_benchmark
from cruxtune.io.definitions import definitions
from cruxtune.io.samples import read_user_samples
from cruxtune.sandbox.guest import evaluate
from cruxtune.sandbox.pool import Sandbox

Row = dict[str, str]

RUN_SCRIPT = """
import contextlib, io, sys
def run(script, stdin):
    sys.stdin, printed, module = io.StringIO(stdin), io.StringIO(), {"__name__": "__main__"}
    with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
        exec(script, module)
    return printed.getvalue().removesuffix("\\n") if printed.getvalue() else str(module["result"])
"""
REACHES_OUT = re.compile(r"\b(socket|subprocess|signal|ssl|ctypes|webbrowser|os\.(kill|system))\b")


def scripts(items: Sequence[Sample], count: int, seed: int, sandbox: Sandbox) -> Iterator[Row]:
    """In each style, `count` items of its own."""
    rng, made = Random(seed), []
    for style in STYLES:
        for item in rng.sample(items, min(count, len(items))):
            code, name, inputs = find_callee(item)
            given = max(inputs[:4], key=len, default="")
            if script := as_script(code, name, given, style):
                check = f"run{script!r}.removeprefix('Result: ') == str({name}({given}))"
                payload = {"code": f"{RUN_SCRIPT}\n{code}", "expression": check}
                made.append(({"code": script[0], "of": item.id, "group": style}, payload))
    outcomes = sandbox.map(evaluate, (payload for _, payload in made))
    return (row for (row, _), ran in zip(made, outcomes, strict=True) if ran.value == "True")


def rephrasings(items: Sequence[Sample], path: Path, sandbox: Sandbox) -> Iterator[Row]:
    by_id, rows = {item.id: item for item in items}, list(read_jsonl(path))

    def test(row: Row) -> dict[str, str]:
        item, name = by_id[row["task_id"]], list(definitions(row["code"]))[-1]
        parts = item.code, row["code"], f"{item.function_name} = {name}", item.extra["test"]
        return {"code": "\n".join(parts), "expression": f"check({name})"}

    for row, outcome in zip(rows, sandbox.map(evaluate, map(test, rows)), strict=True):
        if outcome.status == "ok":
            yield {"code": row["code"], "of": row["task_id"], "group": f"rephrased: {path.name}"}


def unrelated(path: Path, count: int, seed: int) -> Iterator[Row]:
    read = read_user_samples(path, code_only=True)
    codes = sorted({row[1].code for row in read if not isinstance(row, Rejection)})
    for code in Random(seed).sample(codes, min(count, len(codes))):
        yield {"code": code, "group": f"unrelated: {path.name}"}


def library(count: int, seed: int) -> Iterator[Row]:
    """Whole files of Python's own library, of those that compute rather than reach out."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*root.glob("*.py"), *root.glob("[a-df-r]*/*.py"), *root.glob("email/*.py")])
    Random(seed).shuffle(paths)
    texts = (path.read_text(errors="replace") for path in paths)
    fitting = (t for t in texts if 2000 < len(t) < 50_000 and not REACHES_OUT.search(t))
    for _, text in zip(range(count), fitting, strict=False):
        yield {"code": text, "group": "unrelated: files of Python's library"}


def rows(arguments: argparse.Namespace) -> Iterator[Row]:
    items = load_benchmark(arguments.benchmark, code_only=True).samples
    with Sandbox() as sandbox:
        yield from scripts(items, arguments.scripts, arguments.seed, sandbox)
        for path in arguments.rephrased:
            yield from rephrasings(items, path, sandbox)
    for path in arguments.unrelated:
        yield from unrelated(path, arguments.functions, arguments.seed)
    yield from library(arguments.library, arguments.seed)


def rates(out: Path) -> dict[str, dict[str, float]]:
    """By group, its size and the percentages removed up to `minhash` and up to `behaviour`."""
    levels = defaultdict(list)
    for name in ("removed", "kept"):
        for row in read_jsonl(out / f"{name}.jsonl"):
            levels[row["group"]].append(row.get("level"))
    return {
        group: {
            "rows": len(found),
            "minhash": 100 * sum(level not in (None, "behaviour") for level in found) / len(found),
            "behaviour": 100 * sum(level is not None for level in found) / len(found),
        }
        for group, found in sorted(levels.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK")
    parser.add_argument("--scripts", type=int, default=100, help="items for each style")
    parser.add_argument("--rephrased", type=Path, nargs="*", default=[], metavar="FILE")
    parser.add_argument("--unrelated", type=Path, nargs="*", default=[], metavar="FILE")
    parser.add_argument("--functions", type=int, default=1000, help="of each unrelated file")
    parser.add_argument("--library", type=int, default=0, help="files of Python's library")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the removals here, to read them")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, out = Path(scratch, "rows.jsonl"), arguments.out or Path(scratch, "out")
        write_jsonl(corpus, rows(arguments))
        benchmarks = [benchmark_source(arguments.benchmark)]
        summary = decontaminate(corpus, out, level="behaviour", benchmarks=benchmarks)
        found = rates(out)
    print_table(
        ("group", "rows", "minhash", "behaviour"),
        (
            (group, row["rows"], f"{row['minhash']:.1f}%", f"{row['behaviour']:.1f}%")
            for group, row in found.items()
        ),
    )
    print(
        f"\nProbed {summary['behaviour']['probed_items']} of {summary['behaviour']['items']} items."
    )
    if arguments.json:
        print(json.dumps(found))


if __name__ == "__main__":
    main()
