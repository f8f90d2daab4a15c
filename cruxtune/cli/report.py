"""`cruxtune report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(run: Annotated[Path, typer.Argument(metavar="DIR", help="A run or a study.")]) -> None:
    """Draw a run or a study, as far as it has got, in DIR/report.html."""
    from cruxtune.analysis.report import report

    print(report(run))
