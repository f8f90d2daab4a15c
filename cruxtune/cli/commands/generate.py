"""`cruxtune generate`."""

import re
from typing import Annotated, Literal

import typer

from cruxtune.cli.options import Out, Workers
from cruxtune.core.filters import FilterSet
from cruxtune.core.run_folder.layout import SAMPLES


def command(
    functions: Annotated[int, typer.Option(metavar="N", help="How many distinct functions.")],
    out: Out,
    inputs: Annotated[int, typer.Option(metavar="K", help="Inputs for each function.")] = 5,
    seed: Annotated[int, typer.Option(metavar="S", help="Fixes the functions.")] = 0,
    difficulty: Annotated[
        Literal["easy", "medium", "hard"],
        typer.Option(help="How many steps and loops a synthesised function has."),
    ] = "medium",
    filters: Annotated[FilterSet, typer.Option(help="The filters to pass.")] = "paper",
    skip_filter: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A filter to leave out; may repeat.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Prompt this model for functions, as the paper did."),
    ] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server for --model.")
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Do share I of N, from 0. Then run without it to merge."),
    ] = None,
    benchmark: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|HUB_ID",
            help="Compare with it in the data card. Default: CRUXTUNE_BENCHMARK, else none.",
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Synthesise functions, or have a model write them, and execute them."""
    from cruxtune.data_prep.generate import generate

    summary = generate(
        functions,
        out,
        inputs=inputs,
        seed=seed,
        difficulty=difficulty,
        filters=filters,
        skip_filters=skip_filter or (),
        model=model,
        endpoint=endpoint,
        shard=None if shard is None else _parse_shard(shard),
        benchmark=benchmark,
        workers=workers,
    )
    if summary is None:
        print(f"Share {shard} is done. Once all are, run the command without --shard to merge.")
        return
    made = summary["card"]["data"]
    print(
        f"Wrote {made['samples']:,} samples of {made['functions']:,} functions to {out / SAMPLES}"
    )


def _parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)):
        raise typer.BadParameter("Give I/N, such as 0/8.", param_hint="--shard")
    return int(match[1]), int(match[2])
