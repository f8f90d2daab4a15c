"""`evaluate`: check what is asked for, hand it to its task, and warn of doubtful replies."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, get_args

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.code_writing import MAX_CODE_TOKENS, CodePrompt
from cruxtune.core.config.model import Dtype, ModelConfig
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask
from cruxtune.eval_hooks.score import warn_of_inflation
from cruxtune.eval_hooks.scoring.rules import RULES, Rules
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.code_writing.evaluate import evaluate_code
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored
from cruxtune.eval_hooks.tasks.code_writing.tasks import load_code_benchmark
from cruxtune.eval_hooks.tasks.journal import JOURNAL, read_replies
from cruxtune.eval_hooks.tasks.prediction import Prediction, refuse_other_work
from cruxtune.eval_hooks.tasks.replies import Reply, report_unasked
from cruxtune.eval_hooks.trained_format import warn_of_untraced_prompt
from cruxtune.eval_hooks.training.items import subset
from cruxtune.formats.prompt_styles import prompt_style
from cruxtune.inference.backends import identify_model, open_generator
from cruxtune.inference.generator import Generator, Sampling
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.programs import rename

log = logging.getLogger(__name__)

PAPER_SAMPLES = 10
SUBSET_SEED = 0
"""Not `seed`: another draw of answers must be to the same items. A run's default is the same."""


def evaluate(
    model: str | Path,
    out: str | Path,
    *,
    benchmark: str | Path | None = None,
    task: PredictionTask | Literal["code"] | None = None,
    limit: int | None = None,
    rename_variables: bool = False,
    prompt: str | Path | None = None,
    chat: bool = False,
    samples: int | None = None,
    temperature: float = 0.2,
    top_p: float = 0.95,
    max_new_tokens: int | None = None,
    seed: int = 0,
    rules: Rules = "strict",
    revision: str | None = None,
    dtype: Dtype = "auto",
    batch_size: int | None = None,
    trust_remote_code: bool = False,
    endpoint: str | None = None,
    concurrency: int = 8,
    workers: int | None = None,
) -> dict[str, Scored | CodeScored]:
    """Evaluate `model` on `task`, or on both, writing each task's files in `out/<task>`.

    `model` is a hub id, or the folder of a model, LoRA adapter or checkpoint; with `endpoint`, the
    name that the server knows it by. `prompt` is `assertion` (the default), `few-shot`, `cot`,
    `trace` or a template file. The task `code` takes HumanEval or BigCodeBench as its `benchmark`,
    and `complete` (the default) or `instruct` as its `prompt`. `samples` is 10 by default, or 1 at
    temperature 0. Called again, it resumes.
    """
    _check_choices(
        task=("input" if task is None else task, (*PREDICTION_TASKS, "code")),
        rules=(rules, RULES),
        dtype=(dtype, get_args(Dtype)),
    )
    _check_counts(limit=limit, batch_size=batch_size, workers=workers)
    if not str(model).strip():
        raise InputError("The model's name is empty. Give a hub id or a folder.")
    config = ModelConfig(name=str(model), revision=revision, trust_remote_code=trust_remote_code)
    identify = partial(identify_model, config, endpoint=endpoint, dtype=dtype)

    @cache
    def generator() -> Generator:
        """Loaded once, and only if some item is still to be answered."""
        return open_generator(
            config, endpoint=endpoint, concurrency=concurrency, dtype=dtype, batch_size=batch_size
        )

    sampling = Sampling(
        samples=(PAPER_SAMPLES if temperature else 1) if samples is None else samples,
        temperature=float(temperature),
        top_p=float(top_p),
        max_new_tokens=MAX_CODE_TOKENS if max_new_tokens is None else max_new_tokens,
        seed=seed,
    )

    def report(name: str) -> None:
        replies = read_replies(Path(out, name, JOURNAL))
        _report_endings(replies, name, sampling)
        if endpoint is not None:
            _report_sameness(replies, sampling)

    if task == "code":
        asked = _code_prompt(prompt, rename_variables, rules)
        problems = load_code_benchmark(benchmark).sample(limit, SUBSET_SEED)
        folder = Path(out, task)
        written = evaluate_code(
            generator, identify, problems, folder, sampling, asked, chat=chat, workers=workers
        )
        report(task)
        return {task: written}

    tasks, prompt = (
        PREDICTION_TASKS if task is None else (task,),
        "assertion" if prompt is None else prompt,
    )
    style = prompt_style(prompt, chat=chat)
    warn_of_untraced_prompt(model, style)
    if max_new_tokens is None:
        sampling = replace(sampling, max_new_tokens=style.max_new_tokens)
    items = _choose_items(load_benchmark(benchmark), limit, rename_variables)
    prediction = Prediction(generator, items, style, sampling, rules, workers)
    # A template that fails on either task is refused before the first is asked.
    prompts = {name: prediction.hash_prompts(name) for name in tasks}
    settings = prediction.settings(identify(), prompt)
    refuse_other_work(Path(out), settings)
    results: dict[str, Scored | CodeScored] = {}
    for name in tasks:
        scored = results[name] = prediction.run(name, Path(out, name), settings, prompts[name])
        report(name)
        warn_of_inflation(scored)
    return results


def _check_choices(**arguments: tuple[str, Sequence[str]]) -> None:
    for name, (value, choices) in arguments.items():
        if value not in choices:
            raise InputError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")


def _check_counts(**arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}; it must be at least 1.")


def _code_prompt(prompt: str | Path | None, rename_variables: bool, rules: Rules) -> CodePrompt:
    if rename_variables or rules != "strict":
        raise InputError("--task code takes neither --rename-variables nor --rules. Leave it out.")
    _check_choices(prompt=(str(prompt or "complete"), get_args(CodePrompt)))
    return "instruct" if str(prompt) == "instruct" else "complete"


def _choose_items(benchmark: Benchmark, limit: int | None, rename_variables: bool) -> Benchmark:
    """The items to ask, under a name that says how they differ from the benchmark."""
    samples, notes = subset(benchmark.samples, limit, SUBSET_SEED), []
    if len(samples) < len(benchmark.samples):
        notes.append(f"subset: {len(samples)} of {len(benchmark.samples)}")
    if rename_variables:
        samples = tuple(map(rename.rename_variables, samples))
        notes.append("variables renamed")
    return Benchmark(f"{benchmark.name} ({'; '.join(notes)})" if notes else benchmark.name, samples)


def _report_endings(replies: dict[str, list[Reply]], task: str, sampling: Sampling) -> None:
    report_unasked(replies)
    endings = [reply.ending for drawn in replies.values() for reply in drawn]
    if cut_off := endings.count("length"):
        log.warning(
            "%d of %d %s replies were cut off, at --max-new-tokens %d or the context's end.",
            cut_off,
            len(endings),
            task,
            sampling.max_new_tokens,
        )


def _report_sameness(replies: dict[str, list[Reply]], sampling: Sampling) -> None:
    """`transformers serve`, for one, stays greedy unless the model's own settings say to sample."""
    sampled = sampling.temperature > 0 and sampling.samples > 1
    if sampled and all(len(set(drawn)) == 1 for drawn in replies.values()):
        log.warning("No item's samples differ. Check that the server honours the temperature.")
