"""Score the strongest way of copying, so that `cruxtune compare` can test a model against it.

python benchmarks/echo_floor.py --out scores/echo
cruxtune compare runs/desk scores/echo
"""

import argparse
from pathlib import Path

import cruxtune
from cruxtune.core.files import write_json
from cruxtune.core.types import PREDICTION_TASKS
from cruxtune.eval_hooks.scoring.echo import ECHOES, echo_answers, echo_scores, strongest_echo
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.sandbox.pool import Sandbox


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="a file or a hub id; default: as for `cruxtune score`")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    samples = load_benchmark(args.benchmark).samples
    for task in PREDICTION_TASKS:
        with Sandbox() as sandbox:
            scores = {name: s.value for name, s in echo_scores(samples, task, sandbox).items()}
        for name, meaning in ECHOES[task].items():
            print(f"{task:6} {scores[name]:5.1f}  {meaning}")
        best = strongest_echo(scores, task)
        assert best is not None
        generations = args.out / f"{task}.json"
        write_json(generations, {s.id: [echo_answers(s, task)[best]] for s in samples})
        cruxtune.score(generations, task=task, out=args.out / task, benchmark=args.benchmark)


if __name__ == "__main__":
    main()
