"""`cruxtune watch`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run with eval.mode=watch.")],
    once: Annotated[
        bool, typer.Option("--once", help="Evaluate what is ready now, and wait for no more.")
    ] = False,
) -> None:
    """Evaluate a run's checkpoints as they appear, apart from training."""
    from cruxtune.train.watch import watch

    steps = watch(run, once=once)
    if not steps:
        print("There was nothing to evaluate.")
        return

    from cruxtune.analysis.report import report

    print(f"Evaluated steps: {', '.join(map(str, steps))}")
    print(f"Report: {report(run)}")
