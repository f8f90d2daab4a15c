"""Score the echo floor item by item, so that `cruxtune compare` can test a model against it.

python benchmarks/echo_floor.py --out scores/echo
cruxtune compare runs/desk scores/echo
"""

import argparse
from pathlib import Path

import cruxtune
from cruxtune.core.benchmark import load_benchmark
from cruxtune.core.files import write_json
from cruxtune.core.types import TASKS
from cruxtune.eval_hooks.echo import echo_answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="a file or a hub id; default: as for `cruxtune score`")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    samples = load_benchmark(args.benchmark).samples
    for task in TASKS:
        generations = args.out / f"{task}.json"
        write_json(generations, {sample.id: [echo_answer(sample, task)] for sample in samples})
        cruxtune.score(generations, task=task, out=args.out / task, benchmark=args.benchmark)


if __name__ == "__main__":
    main()
