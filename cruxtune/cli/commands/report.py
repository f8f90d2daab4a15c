"""`cruxtune report`."""

from pathlib import Path
from typing import Annotated

import typer

from cruxtune.analysis.plateau.margin import MARGIN


def command(
    run: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run, a study or a decontam folder.")
    ],
    margin: Annotated[
        float, typer.Option(help="A curve with fewer points than this left to gain is flat.")
    ] = MARGIN,
) -> None:
    """Draw a run, a study or a decontam folder in DIR/report.html."""
    from cruxtune.analysis.diagnosis.diagnose import diagnose
    from cruxtune.analysis.report import report
    from cruxtune.core.run_folder.layout import RunFolder

    page = report(run, margin=margin)
    # Scripts read the path from stdout, so nothing else goes there.
    if diagnosis := diagnose(RunFolder(run), margin):
        typer.echo(f"{diagnosis}\n", err=True)
    print(page)
