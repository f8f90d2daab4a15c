"""`cruxtune score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cruxtune.cli.options import BenchmarkSource, Out, Workers
from cruxtune.cli.score_tables import print_scores
from cruxtune.core.registry import TaskName
from cruxtune.core.run_folder.layout import SCORED


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help='{"sample_0": ["answer", ...], ...}, or a scored file. '
            "For code, also JSON Lines of task_id and completion."
        ),
    ],
    task: Annotated[
        TaskName,
        typer.Option(help="What the generations are. code needs HumanEval or BigCodeBench."),
    ],
    out: Out,
    rules: Annotated[
        Literal["strict", "reference"],
        typer.Option(help="Whose verdicts lead scored.json. reference is the leaderboard's."),
    ] = "strict",
    benchmark: BenchmarkSource = None,
    subset: Annotated[
        bool, typer.Option("--subset", help="Score only the items that the file answers.")
    ] = False,
    workers: Workers = None,
) -> None:
    """Score generations that were made anywhere."""
    from cruxtune.eval_hooks.score import score

    print_scores(
        score(file, task, out, rules=rules, benchmark=benchmark, subset=subset, workers=workers)
    )
    print(f"Wrote {out / SCORED}")
