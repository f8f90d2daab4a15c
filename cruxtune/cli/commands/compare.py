"""`cruxtune compare`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from cruxtune.cli.options import AsJson
from cruxtune.cli.tables import print_table


def command(
    a: Annotated[Path, typer.Argument(help="A scored file, an evaluation's folder or a run.")],
    b: Annotated[Path, typer.Argument(help="The same, to subtract from A.")],
    k: Annotated[int, typer.Option("--k", min=1, help="Compare pass@k.")] = 1,
    rules: Annotated[
        Literal["strict", "reference"] | None,
        typer.Option(help="Default: those that both were scored with, else reference."),
    ] = None,
    subset: Annotated[
        bool, typer.Option("--subset", help="Pair only the items that both have.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Test whether A scores differently from B, item by item."""
    from cruxtune.analysis.comparison import compare

    comparison = compare(a, b, k=k, rules=rules, subset=subset)
    if as_json:
        print(json.dumps(comparison.to_json()))
        return
    contrasts = list(comparison.tasks.items())
    if len(contrasts) > 1:
        contrasts.append(("both", comparison.overall))
    if comparison.calibrated:
        contrasts.append(("code, calibrated", comparison.calibrated))
    judged = "" if comparison.calibrated else f" under {comparison.rules} rules"
    print(f"{comparison.metric}{judged}; A minus B, with its 95% interval")
    print_table(
        ["task", "items", "A", "B", "difference", "low", "high", "p_value"],
        (
            [
                task,
                f"{c.n:,}",
                *(f"{score:.2f}" for score in (c.a, c.b)),
                *(f"{points:+.2f}" for points in (c.difference, c.low, c.high)),
                f"{c.p_value:.4f}",
            ]
            for task, c in contrasts
        ),
    )
