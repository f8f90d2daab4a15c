"""Arguments that several commands take."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

ConfigName = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file, a run folder, or a preset: quickstart, desk, lora-7b, lora-34b, "
        "qlora-34b, paper-34b, trace-34b, reward-34b, wide-34b, fine-trace-34b, scratch, "
        "scratch-long, scratch-gpu.",
    ),
]
StudyName = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file with a grid, or a preset: strictness, plateau, paper, traces. "
        "Their paper sizes, such as traces-full, are for `submit`.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as train.max_steps=100."),
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
BenchmarkSource = Annotated[
    str | None,
    typer.Option(
        "--benchmark",
        metavar="FILE|HUB_ID",
        help="Default: CRUXTUNE_BENCHMARK, else the hub's cruxeval-org/cruxeval.",
    ),
]
Coverage = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|HUB_ID",
        help="Functions to check the data against: which of their operations does it lack?",
    ),
]
Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Processes to use. Default: all cores.")
]
Share = Annotated[
    str | None,
    typer.Option(
        "--shard", metavar="I/N", help="Do share I of N, from 0. Then run without it to merge."
    ),
]
DropFields = Annotated[
    list[str] | None,
    typer.Option(
        "--drop-field",
        metavar="NAME",
        help="Leave this out of every request, such as temperature. Repeatable.",
        rich_help_panel="Endpoint",
    ),
]
AddFields = Annotated[
    list[str] | None,
    typer.Option(
        "--add-field",
        metavar="NAME=VALUE",
        help="Send this in every request, such as top_k=0. VALUE may be JSON. Repeatable.",
        rich_help_panel="Endpoint",
    ),
]
ClusterProfile = Annotated[
    Path | None,
    typer.Option(
        "--cluster", metavar="FILE", help="The site's profile. Default: CRUXTUNE_CLUSTER."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of a table.")]
Submitted = Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a `submit`.")]


def with_benchmark(overrides: list[str] | None, benchmark: str | None) -> list[str]:
    """`--benchmark` as one more override, quoted so that any path stays text."""
    named = [f"benchmark={json.dumps(benchmark, ensure_ascii=False)}"] if benchmark else []
    return [*(overrides or []), *named]


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)):
        raise typer.BadParameter("Give I/N, such as 0/8.", param_hint="--shard")
    return int(match[1]), int(match[2])
