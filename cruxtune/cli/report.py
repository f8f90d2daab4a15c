"""`cruxtune report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]) -> None:
    """Draw a run, as far as it has got, in DIR/report.html."""
    from cruxtune.analysis.report import report

    print(report(run))
