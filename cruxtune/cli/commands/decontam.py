"""`cruxtune decontam`."""

from typing import Annotated

import typer

from cruxtune.cli.options import Out, Workers
from cruxtune.cli.tables import print_table
from cruxtune.core.run_folder.layout import KEPT


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Samples. A row needs only code.")],
    out: Out,
    level: Annotated[
        str,
        typer.Option(
            "--level",
            metavar="LEVEL",
            help="From weak to strict: none, pair, function, ngram, canonical, minhash, behaviour.",
        ),
    ] = "minhash",
    threshold: Annotated[
        float, typer.Option(help="The similarity, from 0.5 to 1, at which minhash removes.")
    ] = 0.7,
    deduplicate: Annotated[
        bool, typer.Option("--deduplicate", help="Also remove near-duplicates within FILE.")
    ] = False,
    benchmarks: Annotated[
        list[str] | None,
        typer.Option(
            "--benchmark",
            metavar="FILE|HUB_ID",
            help="Repeat for several. Default: CRUXTUNE_BENCHMARK, else the hub's CRUXEval.",
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Split samples by their similarity to the benchmark."""
    from cruxtune.decontam.stage import decontaminate

    summary = decontaminate(
        file,
        out,
        level=level,
        threshold=threshold,
        deduplicate=deduplicate,
        benchmarks=benchmarks or (),
        workers=workers,
    )
    rows = [
        (
            f"{name} (applied)" if name == level else name,
            f"{counts['functions']:,}",
            f"{counts['rows']:,}",
            f"{counts['rows'] / summary['rows']:.2%}",
        )
        for name, counts in summary["levels"].items()
        if counts is not None
    ]
    print_table(("level", "functions", "rows removed", "of all rows"), rows)
    print(f"\nKept {summary['kept']:,} of {summary['rows']:,} rows in {out / KEPT}.")
    if summary["duplicates"]:
        print(f"{summary['duplicates']:,} rows were near-duplicates of other rows.")
    if summary["unparsed"]:
        print(f"{summary['unparsed']:,} functions did not parse and were compared by their tokens.")
    if not_run := (summary["behaviour"] or {}).get("not_run"):
        print(f"{not_run:,} functions could not be run, so only their text was compared.")
