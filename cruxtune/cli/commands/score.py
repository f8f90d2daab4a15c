"""`cruxtune score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cruxtune.cli.options import BenchmarkSource, Out, Workers
from cruxtune.cli.tables import print_table

if TYPE_CHECKING:
    from cruxtune.eval_hooks.scoring.verdicts import Scored
    from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help='{"sample_0": ["answer", ...], ...}, or a scored file. '
            "For code, also JSON Lines of task_id and completion."
        ),
    ],
    task: Annotated[
        Literal["input", "output", "code"],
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
    print(f"Wrote {out / 'scored.json'}")


def print_scores(scored: "Scored | CodeScored") -> None:
    """Print the figures of both rule sets, with the chosen one first."""
    from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored

    if isinstance(scored, CodeScored):
        _print_code_scores(scored)
        return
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


def _print_code_scores(scored: "CodeScored") -> None:
    from cruxtune.eval_hooks.tasks.code_writing.availability import describe_causes

    total = sum(scored.kinds().values())
    print(
        f"{scored.benchmark}, code writing: {scored.coverage}, {total:,} generations; "
        "percent [95% interval]"
    )
    estimates, rows = scored.estimates(), []
    names = [name for name in estimates if name.startswith("pass@")]
    for program, prefix in (("plain", ""), ("calibrated", "calibrated_")):
        figures = [estimates[prefix + name] for name in names]
        cells = [f"{e.value:.2f} [{e.low:.1f}, {e.high:.1f}]" for e in figures]
        rows.append([program, *cells, *scored.kinds(calibrated=bool(prefix)).values()])
    print_table(["program", *names, *scored.kinds()], rows)
    if scored.trimmed:
        print(f"The code of {scored.trimmed:,} generation(s) was cut out of other text.")
    if scored.unavailable:
        print("Unavailable, since the canonical solution does not pass here:")
        print("\n".join(f"  {line}" for line in describe_causes(scored.unavailable)))
