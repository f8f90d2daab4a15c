"""`cruxtune submit`."""

from typing import Annotated

import typer

from cruxtune.cli.options import (
    BenchmarkSource,
    ClusterProfile,
    ConfigName,
    Out,
    Overrides,
    with_benchmark,
)
from cruxtune.cli.tables import print_table
from cruxtune.core.run_folder.layout import REPORT


def command(
    config: ConfigName,
    out: Out,
    overrides: Overrides = None,
    cluster: ClusterProfile = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the scripts, and submit nothing.")
    ] = False,
    smoke: Annotated[
        bool, typer.Option("--smoke", help="Test the training nodes for a few minutes first.")
    ] = False,
    benchmark: BenchmarkSource = None,
) -> None:
    """Start a run or a study on SLURM. Submit it again to resume."""
    from cruxtune.slurm.submit import submit

    settings = with_benchmark(overrides, benchmark)
    jobs = submit(config, out, overrides=settings, cluster=cluster, dry_run=dry_run, smoke=smoke)
    if not jobs:
        print(f"Nothing is left to do. Report: {out / REPORT}")
    elif dry_run:
        print(*(job.script for job in jobs), sep="\n")
        typer.echo("Nothing was submitted. To submit, leave out --dry-run.", err=True)
    else:
        print_table(["job", "id"], ([job.name, job.id] for job in jobs))
