"""`cruxtune inspect`."""

from typing import Annotated

import typer

from cruxtune.cli.options import ConfigName, Overrides
from cruxtune.core.types import PREDICTION_TASKS


def command(
    config: ConfigName,
    overrides: Overrides = None,
    count: Annotated[int, typer.Option(min=1, max=1000, help="Functions to show.")] = 3,
) -> None:
    """Show examples as the model sees them, with each supervised token in ⟦brackets⟧."""
    from cruxtune.runs.inspection import inspect_examples

    for example in inspect_examples(config, overrides=overrides or (), count=count):
        name = f"{example.id} of {example.source}" if example.source else example.id
        kind = example.task + " prediction" * (example.task in PREDICTION_TASKS)
        heading = (
            f"# {name}, {kind}: {len(example.prompt) + len(example.supervised)} tokens, "
            f"{len(example.supervised) - len(example.masked)} supervised"
            f"{', dropped as overlong' * example.overlong}"
        )
        marked = "".join(
            token if place in example.masked else typer.style(f"⟦{token}⟧", fg="green")
            for place, token in enumerate(example.supervised)
        )
        typer.secho(heading, dim=True)
        typer.echo("".join(example.prompt) + marked + "\n")
