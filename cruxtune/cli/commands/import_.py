"""`cruxtune import`."""

from typing import Annotated

import typer

from cruxtune.cli.options import Coverage, Out, Workers
from cruxtune.cli.tables import print_table
from cruxtune.core.filters import FilterSet
from cruxtune.core.run_folder.layout import SAMPLES


def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="JSONL, JSON, CSV, Parquet, Arrow or Python; a folder of them; or a hub data set.",
        ),
    ],
    out: Out,
    filters: Annotated[
        FilterSet, typer.Option(help="All the paper's filters, or only those a true sample needs.")
    ] = "runnable",
    add_filter: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Apply this filter too. Repeatable.")
    ] = None,
    skip_filter: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave this filter out. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=NAME", help="Where a field is, as in code=body. Repeatable."),
    ] = None,
    benchmark: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|HUB_ID",
            help="Shown beside the data in the data card. Default: CRUXTUNE_BENCHMARK, else none.",
        ),
    ] = None,
    coverage: Coverage = None,
    workers: Workers = None,
    correct_outputs: Annotated[
        bool,
        typer.Option("--correct-outputs", help="Go on even if most stated outputs are wrong."),
    ] = False,
) -> None:
    """Read your own functions, run them and filter them."""
    from cruxtune.data_prep.coverage import describe_coverage
    from cruxtune.data_prep.sources.importing import import_samples
    from cruxtune.io.columns import parse_mapping

    summary = import_samples(
        file,
        out,
        filters=filters,
        add=tuple(add_filter or ()),
        skip=tuple(skip_filter or ()),
        columns=parse_mapping(column or ()),
        benchmark=benchmark,
        coverage=coverage,
        workers=workers,
        correct_outputs=correct_outputs,
    )
    counts = {
        "kept": summary["samples"],
        "  with a corrected output": summary["corrected"],
        "rejected": summary["rejected"],
    } | {f"  {reason}": count for reason, count in summary["reasons"].items()}
    print_table(["", "rows"], [(label, f"{count:,}") for label, count in counts.items()])
    for reason, example in summary["first_rejections"].items():
        print(f"First {reason}: {example}")
    print(f"{summary['functions']:,} functions in {out / SAMPLES}")
    if coverage:
        print(describe_coverage(summary["card"]["coverage"]))
