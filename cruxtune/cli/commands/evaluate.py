"""`cruxtune evaluate`."""

from typing import Annotated, Any, Literal

import typer

from cruxtune.cli.options import AddFields, BenchmarkSource, DropFields, Out, Workers
from cruxtune.cli.score_tables import print_scores, print_trace_metrics
from cruxtune.core.registry import TaskName
from cruxtune.core.run_folder.layout import SCORED


def _option(panel: str, description: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel=panel, **settings)


def command(
    model: Annotated[
        str,
        typer.Argument(
            help="A hub id, or the folder of a model, LoRA adapter or checkpoint. "
            "With --endpoint, the name that the server knows it by."
        ),
    ],
    out: Out,
    benchmark: BenchmarkSource = None,
    task: Annotated[
        TaskName | None,
        _option("Questions", "Default: input and output. code needs HumanEval or BigCodeBench."),
    ] = None,
    limit: Annotated[
        int | None, _option("Questions", "Ask only a fixed subset of this many items.", min=1)
    ] = None,
    rename_variables: Annotated[
        bool, _option("Questions", "Call the variables x1, x2, ...", "--rename-variables")
    ] = False,
    prompt: Annotated[
        str | None,
        _option(
            "Questions",
            "assertion (default), few-shot, cot, trace, fine-trace, reasoning or a template. "
            "For code: complete (default) or instruct.",
            metavar="NAME|FILE",
        ),
    ] = None,
    chat: Annotated[
        bool, _option("Questions", "Ask in a user's message, for a chat model.", "--chat")
    ] = False,
    plain: Annotated[
        bool, _option("Questions", "Ask in plain text, though it trained in a chat.", "--plain")
    ] = False,
    thinking: Annotated[
        bool | None,
        _option(
            "Questions",
            "Whether a chat model may think. Default: as it trained, or as its template has it.",
            "--thinking/--no-thinking",
            show_default=False,
        ),
    ] = None,
    samples: Annotated[
        int | None, _option("Sampling", "Answers to each item. Default: 10, or 1 if greedy.", min=1)
    ] = None,
    temperature: Annotated[
        float, _option("Sampling", "The paper takes pass@1 at 0.2, pass@5 at 0.8. 0 is greedy.")
    ] = 0.2,
    top_p: Annotated[float, _option("Sampling", "The share of probability sampled from.")] = 0.95,
    max_new_tokens: Annotated[
        int | None,
        _option(
            "Sampling",
            "Default: 128; 256 with --chat; 1024 for cot, traces or a template; 1280 for code; "
            "2048 more with --thinking; 16384 for a reasoning model at an endpoint.",
            min=1,
        ),
    ] = None,
    seed: Annotated[int, _option("Sampling", "Seeds the answers, not the subset.")] = 0,
    rules: Annotated[
        Literal["strict", "reference"], typer.Option(help="Whose verdicts lead scored.json.")
    ] = "strict",
    revision: Annotated[str | None, _option("Local model", "A branch, tag or commit.")] = None,
    dtype: Annotated[
        Literal["auto", "bf16", "fp16", "fp32"],
        _option("Local model", "auto is bf16 on a GPU that has it, else fp32."),
    ] = "auto",
    batch_size: Annotated[
        int | None, _option("Local model", "Most sequences at once. Default: by device.", min=1)
    ] = None,
    trust_remote_code: Annotated[
        bool, _option("Local model", "Run the code that comes with it.", "--trust-remote-code")
    ] = False,
    endpoint: Annotated[
        str | None,
        _option("Endpoint", "An OpenAI-compatible API. Key: CRUXTUNE_API_KEY.", metavar="URL"),
    ] = None,
    concurrency: Annotated[int, _option("Endpoint", "Requests in flight.", min=1)] = 8,
    drop_fields: DropFields = None,
    add_fields: AddFields = None,
    workers: Workers = None,
) -> None:
    """Generate a model's answers to a benchmark, and score them. Run again, it resumes."""
    from cruxtune.eval_hooks.evaluate import evaluate
    from cruxtune.inference.openai_api.request_fields import split_fields, typed

    results = evaluate(
        model,
        out,
        benchmark=benchmark,
        task=task,
        limit=limit,
        rename_variables=rename_variables,
        prompt=prompt,
        chat=chat,
        plain=plain,
        thinking=thinking,
        samples=samples,
        temperature=temperature,
        top_p=top_p,
        max_new_tokens=max_new_tokens,
        seed=seed,
        rules=rules,
        revision=revision,
        dtype=dtype,
        batch_size=batch_size,
        trust_remote_code=trust_remote_code,
        endpoint=endpoint,
        concurrency=concurrency,
        drop_fields=drop_fields or (),
        add_fields=typed(split_fields(add_fields or ())),
        workers=workers,
    )
    for name, scored in results.items():
        print_scores(scored)
        print_trace_metrics(out / name)
        print(f"Wrote {out / name / SCORED}\n")
