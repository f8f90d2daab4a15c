"""Score answers that only copy the question, so that `cruxtune compare` can test a model on them.

python benchmarks/echo_floor.py --out scores/echo
python benchmarks/echo_floor.py --repeat --out scores/repeat
cruxtune compare runs/desk scores/echo
"""

import argparse
import ast
from pathlib import Path

import cruxtune
from cruxtune.core.files import write_json
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask, Sample
from cruxtune.eval_hooks.scoring.echo import echo_answer
from cruxtune.io.benchmarks import load_benchmark


def repeated_answer(sample: Sample, task: PredictionTask) -> str:
    """The echo, but an input has the output once for each parameter that needs a value."""
    if task == "output":
        return echo_answer(sample, task)
    *_, parameters = (
        node.args
        for node in ast.parse(sample.code).body
        if isinstance(node, ast.FunctionDef) and node.name == sample.function_name
    )
    needed = len(parameters.posonlyargs) + len(parameters.args) - len(parameters.defaults)
    return f"{sample.function_name}({', '.join([sample.output] * max(needed, 1))})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="a file or a hub id; default: as for `cruxtune score`")
    parser.add_argument("--repeat", action="store_true", help=repeated_answer.__doc__)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    answer = repeated_answer if args.repeat else echo_answer
    samples = load_benchmark(args.benchmark).samples
    for task in PREDICTION_TASKS:
        generations = args.out / f"{task}.json"
        write_json(generations, {sample.id: [answer(sample, task)] for sample in samples})
        cruxtune.score(generations, task=task, out=args.out / task, benchmark=args.benchmark)


if __name__ == "__main__":
    main()
