"""`cruxtune generate`."""

from typing import Annotated, Any, Literal

import typer

from cruxtune.cli.options import AddFields, Coverage, DropFields, Out, Share, Workers, parse_shard
from cruxtune.core.filters import FilterSet
from cruxtune.core.run_folder.layout import SAMPLES


def command(
    context: typer.Context,
    functions: Annotated[int, typer.Option(metavar="N", help="How many distinct functions.")],
    out: Out,
    inputs: Annotated[int, typer.Option(metavar="K", help="Inputs for each function.")] = 5,
    seed: Annotated[int, typer.Option(metavar="S", help="Fixes the functions.")] = 0,
    grammar: Annotated[
        Literal["basic", "wide"],
        typer.Option(help="wide has more of Python, and is as untidy as real code."),
    ] = "basic",
    difficulty: Annotated[
        str,
        typer.Option(
            metavar="LEVEL",
            help="drill, easy, medium or hard; or a mix with shares, as in drill=0.3,easy=0.7.",
        ),
    ] = "medium",
    filters: Annotated[
        FilterSet,
        typer.Option(
            help="The filters to pass.", show_default="paper; runnable for --grammar wide"
        ),
    ] = "paper",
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
    drop_fields: DropFields = None,
    add_fields: AddFields = None,
    shard: Share = None,
    benchmark: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|HUB_ID",
            help="Compare with it in the data card. Default: CRUXTUNE_BENCHMARK, else none.",
        ),
    ] = None,
    coverage: Coverage = None,
    workers: Workers = None,
) -> None:
    """Synthesise functions, or have a model write them, and execute them."""
    from cruxtune.data_prep.coverage import describe_coverage
    from cruxtune.data_prep.generate import USUAL_FILTERS, generate
    from cruxtune.inference.openai_api.request_fields import split_fields

    source = context.get_parameter_source("filters")
    summary = generate(
        functions,
        out,
        inputs=inputs,
        seed=seed,
        grammar=grammar,
        difficulty=_parse_difficulty(difficulty),
        filters=USUAL_FILTERS if source and source.name == "DEFAULT" else filters,
        skip_filters=skip_filter or (),
        model=model,
        endpoint=endpoint,
        drop_fields=drop_fields or (),
        add_fields=split_fields(add_fields or ()),
        shard=parse_shard(shard),
        benchmark=benchmark,
        coverage=coverage,
        workers=workers,
    )
    if summary is None:
        print(f"Share {shard} is done. Once all are, run the command without --shard to merge.")
        return
    made = summary["card"]["data"]
    print(
        f"Wrote {made['samples']:,} samples of {made['functions']:,} functions to {out / SAMPLES}"
    )
    if coverage:
        print(describe_coverage(summary["card"]["coverage"]))


def _parse_difficulty(text: str) -> Any:
    """The name, or the shares by name. `generate` checks the names and the numbers."""
    if "=" not in text and "," not in text:
        return text
    entries = [entry.partition("=") for entry in text.split(",")]
    shares = {name.strip(): share.strip() for name, _, share in entries}
    if len(shares) < len(entries) or not all(shares.values()):
        advice = "Give each difficulty once with its share, as in drill=0.3,easy=0.7."
        raise typer.BadParameter(advice, param_hint="--difficulty")
    return shares
