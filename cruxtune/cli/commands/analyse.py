"""`cruxtune analyse`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cruxtune.cli.options import AsJson, Out
from cruxtune.cli.tables import print_table
from cruxtune.core.run_folder.layout import REPORT


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="Scored files, evaluations' folders, runs, or folders of those.",
        ),
    ],
    out: Out,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LABEL", help="Show a model under another name. Repeatable."),
    ] = None,
    cot: Annotated[
        list[str] | None,
        typer.Option(metavar="DIRECT=COT", help="Pair two models as direct and reasoning first."),
    ] = None,
    renamed: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGINAL=RENAMED", help="Pair two as before and after renaming."),
    ] = None,
    rules: Annotated[
        Literal["strict", "reference"] | None,
        typer.Option(help="Default: those that all were scored with, else reference."),
    ] = None,
    subset: Annotated[
        bool, typer.Option("--subset", help="Take only the items that all have.")
    ] = False,
    benchmark: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|HUB_ID",
            help="For scores by kind of item. Default: a run's copy, else CRUXTUNE_BENCHMARK.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set models side by side: significance, correlation, CoT, renaming and benchmark size."""
    from cruxtune.analysis.models.analyse import analyse

    found = analyse(
        paths,
        out,
        labels=label or (),
        cot=cot or (),
        renamed=renamed or (),
        rules=rules,
        subset=subset,
        benchmark=benchmark,
    )
    if as_json:
        print(json.dumps(found))
        return
    _print_scores(found)
    _print_effects(found["cot"], "direct", "CoT")
    _print_effects(found["renaming"], "original", "renamed")
    print(f"\n{found['finding']}\nWrote {out / REPORT}")


def _print_scores(found: dict[str, Any]) -> None:
    print(f"{found['items']:,} items under {found['rules']} rules; percent [95% interval]")
    rows = []
    for score in sorted(found["scores"], key=lambda s: (s["task"], -s["pass_at_1"]["value"])):
        key = score["task"], score["model"]
        leads = [pair for pair in found["pairs"] if (pair["task"], pair["model"]) == key]
        above = f"{sum(lead['significant'] for lead in leads)} of {len(leads)}" if leads else "-"
        estimates = (score["pass_at_1"], score["pass_at_5"])
        cells = [
            f"{e['value']:.1f} [{e['low']:.1f}, {e['high']:.1f}]" if e else "-" for e in estimates
        ]
        rows.append([*key, *cells, above])
    print_table(["task", "model", "pass@1", "pass@5", "beats"], rows, labels=2)
    if found["pairs"]:
        print("beats: of the models below it, those that it leads with an adjusted p < 0.05")


def _print_effects(effects: list[dict[str, Any]], plain: str, variant: str) -> None:
    if effects:
        print()
        print_table(
            ["task", plain, variant, "change in pass@1", "p_value"],
            (
                [
                    *(e["task"], e["model"], e["variant"]),
                    f"{e['difference']:+.1f} [{e['low']:+.1f}, {e['high']:+.1f}]",
                    f"{e['p_value']:.4f}",
                ]
                for e in effects
            ),
            labels=3,
        )
