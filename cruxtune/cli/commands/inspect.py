"""`cruxtune inspect`."""

from typing import Annotated

import typer

from cruxtune.cli.options import ConfigName, Overrides


def command(
    config: ConfigName,
    overrides: Overrides = None,
    count: Annotated[int, typer.Option(min=1, max=1000, help="Functions to show.")] = 3,
) -> None:
    """Show examples as the model sees them, with each supervised token in ⟦brackets⟧."""
    from cruxtune.runs.inspection import inspect_examples

    for example in inspect_examples(config, overrides=overrides or (), count=count):
        supervised = len(example.supervised)
        heading = (
            f"# {example.id}, {example.task} prediction: {len(example.prompt) + supervised} "
            f"tokens, {supervised} supervised{', dropped as overlong' * example.overlong}"
        )
        marked = "".join(f"⟦{token}⟧" for token in example.supervised)
        typer.secho(heading, dim=True)
        typer.echo("".join(example.prompt) + typer.style(marked, fg="green") + "\n")
