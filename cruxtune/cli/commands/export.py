"""`cruxtune export`: a checkpoint as a plain Hugging Face model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cruxtune.cli.options import Out


def command(
    run: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="A run, one of its checkpoints, or a study for its winner."
        ),
    ],
    out: Out,
    step: Annotated[
        str, typer.Option(metavar="last|best|N", help="The best is chosen by eval.best_by.")
    ] = "last",
    adapter: Annotated[
        bool, typer.Option("--adapter", help="Write a LoRA run's adapter, not the merged model.")
    ] = False,
    fp32: Annotated[
        bool, typer.Option("--fp32", help="Keep fp32 weights even if training ran in bf16.")
    ] = False,
) -> None:
    """Write a run's checkpoint as a model that plain transformers loads."""
    from cruxtune.runs.export import export

    exported = export(run, out, step=_parse_step(step), adapter=adapter, fp32=fp32)
    print(f"Wrote the {exported.kind} of step {exported.step:,} to {exported.folder}")


def _parse_step(text: str) -> int | Literal["last", "best"]:
    if text == "last" or text == "best":
        return text  # type: ignore[return-value]
    if not text.isdecimal():
        raise typer.BadParameter("give last, best or a step's number.", param_hint="--step")
    return int(text)
