"""`cruxtune examples`."""

from typing import Annotated, Literal

import typer

from cruxtune.cli.options import Out, Workers
from cruxtune.cli.tables import print_table
from cruxtune.core.registry import FormatName
from cruxtune.core.run_folder.layout import REJECTED


def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Samples, such as a run's decontam/train.jsonl.")
    ],
    out: Out,
    formats: Annotated[
        Literal["output", "input", "both", "mix"],
        typer.Option(
            help="What to predict: `both` makes two examples a sample, `mix` takes turns."
        ),
    ] = "both",
    prompt: Annotated[
        FormatName,
        typer.Option(help="Whether the answer comes at once, or after a trace or reasoning."),
    ] = "assertion",
    tokenizer: Annotated[
        str | None, typer.Option(metavar="MODEL", help="For traces: whose tokens to count.")
    ] = None,
    trace_tokens: Annotated[
        int, typer.Option(min=1, help="For traces: the most tokens in their steps.")
    ] = 256,
    workers: Workers = None,
) -> None:
    """Write samples as prompt-completion and chat JSONL, for other trainers.

    No filter is applied, so put a file of your own through `import` first.
    """
    from cruxtune.data_prep.examples import export_examples

    summary = export_examples(
        file,
        out,
        formats=formats,
        prompt=prompt,
        tokenizer=tokenizer,
        trace_tokens=trace_tokens,
        workers=workers,
    )
    labels = {
        "output": "output prediction",
        "input": "input prediction",
        "leaked": "of these, leaked from the benchmark",
    }
    if tokenizer:
        labels["shortened"] = "of these, with loops shortened"
    print_table(["", "examples"], [(label, f"{summary[key]:,}") for key, label in labels.items()])
    if summary["rejected"]:
        print(f"{summary['rejected']:,} unusable row(s) are in {out / REJECTED}")
    print(f"Wrote {out / 'prompt_completion.jsonl'} and {out / 'chat.jsonl'}")
