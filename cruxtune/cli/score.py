"""`cruxtune score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cruxtune.cli.options import BenchmarkSource, Out, Workers
from cruxtune.cli.tables import print_table
from cruxtune.core.types import Task

if TYPE_CHECKING:
    from cruxtune.eval_hooks.scored import Scored


def command(
    file: Annotated[
        Path, typer.Argument(help='{"sample_0": ["answer", ...], ...}, or a scored file.')
    ],
    task: Annotated[Task, typer.Option(help="What the generations predict.")],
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
    print(f"Wrote {out / 'scored.json'}")


def print_scores(scored: "Scored") -> None:
    """Print the figures of both rule sets, with the chosen one first."""
    total = sum(map(len, scored.generations.values()))
    print(
        f"{scored.benchmark}, {scored.task} prediction: {len(scored.generations):,} items, "
        f"{total:,} generations; percent [95% interval]"
    )
    rows = []
    for rules in sorted(scored.verdicts, key=lambda rules: rules != scored.rules):
        # The leaderboard's pass@5 of too few samples is shown only to those who asked for it.
        asked = scored.pass_at(5) if rules == scored.rules else None
        estimates = scored.estimates(rules)
        figures = (estimates["pass@1"], estimates.get("pass@5", asked))
        cells = [f"{e.value:.2f} [{e.low:.1f}, {e.high:.1f}]" if e else "-" for e in figures]
        rows.append([rules, *cells, *scored.kinds(rules).values()])
    print_table(["rules", "pass@1", "pass@5", *scored.kinds()], rows)
