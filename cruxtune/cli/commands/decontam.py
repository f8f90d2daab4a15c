"""`cruxtune decontam`."""

import shlex
from typing import Annotated, Any

import typer

from cruxtune.cli.options import Out, Share, Workers, parse_shard
from cruxtune.cli.tables import print_table
from cruxtune.core.run_folder.layout import KEPT, KEPT_CORPUS, SUMMARY

_FIELDS_SHOWN = 12


def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="CORPUS", help="A file of rows, a folder of shards, a source tree or a hub id."
        ),
    ],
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
        bool, typer.Option("--deduplicate", help="Also remove near-duplicates within CORPUS.")
    ] = False,
    benchmarks: Annotated[
        list[str] | None,
        typer.Option(
            "--benchmark",
            metavar="FILE|HUB_ID",
            help="Repeat for several. Default: CRUXTUNE_BENCHMARK, else the hub's CRUXEval.",
        ),
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option(
            "--field",
            metavar="NAME",
            help="Examine only this field, such as messages.content. Repeatable. Default: all.",
        ),
    ] = None,
    shard: Share = None,
    workers: Workers = None,
) -> None:
    """Remove the rows of a corpus that resemble a benchmark function."""
    from cruxtune.decontam.stage import decontaminate

    summary = decontaminate(
        file,
        out,
        level=level,
        threshold=threshold,
        deduplicate=deduplicate,
        benchmarks=benchmarks or (),
        fields=fields or (),
        shard=parse_shard(shard),
        workers=workers,
    )
    if shard:
        print(f"Share {shard} is done. Once all are, repeat the command without --shard to merge.")
        return
    if scanned := summary.get("scanned"):
        _print_scanned(scanned, summary["rows"] - summary["rejected"])
    print(f"Compared with: {', '.join(summary['benchmarks'])}.\n")
    _print_levels(summary)
    print(f"\nKept {summary['kept']:,} of {summary['rows']:,} rows in {out / KEPT}.")
    if scanned:
        print(f"{out / KEPT_CORPUS} has them in the corpus's own files and formats.")
    print(f"To compare the levels and read the matches: cruxtune report {shlex.quote(str(out))}")


def _print_scanned(scanned: dict[str, Any], rows: int) -> None:
    print(
        f"Scanned {rows:,} row(s) in {scanned['files']:,} file(s), "
        f"and found code in {scanned['rows_with_code']:,} of the rows.\n"
    )
    fields = [
        (name, f"{counts['texts']:,}", f"{counts['characters']:,}")
        for name, counts in scanned["fields"].items()
    ]
    print_table(("field", "texts", "characters"), fields[:_FIELDS_SHOWN])
    print(f"... and the smaller fields that {SUMMARY} lists.\n" if fields[_FIELDS_SHOWN:] else "")


def _print_levels(summary: dict[str, Any]) -> None:
    from cruxtune.decontam.behaviour.coverage import coverage_sentence

    rows = [
        (
            f"{name} (applied)" if name == summary["level"] else name,
            f"{counts['functions']:,}",
            f"{counts['rows']:,}",
            f"{counts['rows'] / summary['rows']:.2%}",
        )
        for name, counts in summary["levels"].items()
        if counts is not None
    ]
    print_table(("level", "functions", "rows removed", "of all rows"), rows)
    if summary["duplicates"]:
        print(f"{summary['duplicates']:,} rows were near-duplicates of other rows.")
    if summary["unparsed"]:
        print(f"{summary['unparsed']:,} functions did not parse and were compared by their tokens.")
    if summary["behaviour"]:
        print(coverage_sentence(summary["behaviour"]))
