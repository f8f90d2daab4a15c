"""`evaluate`: ask a model a benchmark's items and score its answers, resuming where it stopped."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from cruxtune.core.config.model import Dtype, ModelConfig
from cruxtune.core.errors import InputError, check_choice
from cruxtune.core.files import hash_value, read_json
from cruxtune.core.progress import progress
from cruxtune.core.registry import SAMPLE_TASKS, TaskName
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.layout import SETTINGS, EvalFolder
from cruxtune.core.run_folder.stages import Settings, refuse_changes, run_stage
from cruxtune.eval_hooks.chat_mode import choose_chat_mode
from cruxtune.eval_hooks.reasoning_cap import (
    REASONING_CAP,
    CapTooLowError,
    CapWatch,
    raise_cap,
    with_stored_cap,
)
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.scored_file import has_older_extraction, read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.evaluation import Evaluation, warn_of_unanswered
from cruxtune.eval_hooks.tasks.prediction import both_predictions
from cruxtune.eval_hooks.tasks.protocol import Task, task_class
from cruxtune.eval_hooks.tasks.replies_file import append_replies, read_replies
from cruxtune.eval_hooks.tasks.sample_task import SampleTask
from cruxtune.formats.lookup import trained_cap, usual_format
from cruxtune.formats.question import Reply
from cruxtune.inference.backends import identify_model, open_generator
from cruxtune.inference.generator import Generator, Sampling
from cruxtune.inference.openai_api.request_fields import RequestFields
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

PAPER_SAMPLES = 10
SUBSET_SEED = 0
"""Not `seed`: another draw of answers must be to the same items. A run's default is the same."""


def evaluate(
    model: str | Path,
    out: str | Path,
    *,
    benchmark: str | Path | None = None,
    task: TaskName | None = None,
    limit: int | None = None,
    rename_variables: bool = False,
    prompt: str | Path | None = None,
    chat: bool = False,
    plain: bool = False,
    thinking: bool | None = None,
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
    drop_fields: Sequence[str] = (),
    add_fields: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> dict[str, Scored]:
    """Evaluate `model` on `task`, or on both, writing each task's files in `out/<task>`.

    `model` is a hub id, or the folder of a model, LoRA adapter or checkpoint; with `endpoint`, the
    name that the server knows it by. `prompt` is `assertion` (the default), `few-shot`, `cot`,
    `trace`, `fine-trace`, `reasoning` or a template file. The task `code` takes HumanEval or
    BigCodeBench as its `benchmark`, and `complete` (the default) or `instruct` as its `prompt`.
    `samples` is 10 by default, or 1 at temperature 0. `drop_fields` and `add_fields` change every
    request to the endpoint. Called again, it resumes.

    With no `prompt`, a lab model or one that was trained on fine traces or a teacher's reasoning is
    asked as it was trained. So is one that was trained with `train.chat`, unless `plain` asks it in
    plain text. `thinking` tells a chat template whether the model may think.
    """
    if prompt is None and (task is None or task in SAMPLE_TASKS):
        prompt = usual_format(model)
    mode = choose_chat_mode(model, chat=chat, plain=plain, thinking=thinking)
    asked: dict[str, Any] = {"prompt": prompt, "chat": mode.chat, "thinking": mode.thinking}
    tasks: Sequence[Task[Any]] = (
        both_predictions(**asked, rules=rules)
        if task is None
        else [task_class(task)(**asked, rules=rules)]
    )
    check_choice("dtype", dtype, get_args(Dtype))
    _check_counts(limit=limit, batch_size=batch_size, workers=workers)
    if not str(model).strip():
        raise InputError("The model's name is empty. Give a hub id or a folder.")
    config = ModelConfig(name=str(model), revision=revision, trust_remote_code=trust_remote_code)
    fields = RequestFields(drop_fields, add_fields or {})

    @cache
    def generator() -> Generator:
        """Loaded once, and only if some item is still to be answered."""
        return open_generator(
            config,
            endpoint=endpoint,
            concurrency=concurrency,
            fields=fields,
            dtype=dtype,
            batch_size=batch_size,
        )

    first = tasks[0]  # Its companions have the same items and token cap.
    usual_cap = (trained_cap(model, prompt) or first.max_new_tokens) + mode.thinking_room
    sampling = Sampling(
        samples=(PAPER_SAMPLES if temperature else 1) if samples is None else samples,
        temperature=float(temperature),
        top_p=float(top_p),
        max_new_tokens=usual_cap if max_new_tokens is None else max_new_tokens,
        seed=seed,
    )
    first.review_model(model)
    items = first.load(benchmark).subset(limit, SUBSET_SEED)
    if rename_variables:
        items = first.rename_variables(items)
    if origin := contamination.of_model(model):
        log.warning(contamination.warning(origin))
        if isinstance(first, SampleTask):
            items = replace(items, facts=replace(items.facts, leak=True))
    evaluations = [
        Evaluation(one, items, sampling, EvalFolder(Path(out, one.name)), None, fields.settings)
        for one in tasks
    ]
    # A template that fails on any task is refused before the first is asked.
    settings = [_settings(evaluation) for evaluation in evaluations]
    identity = identify_model(config, endpoint=endpoint, fields=fields, dtype=dtype)
    cap_may_rise = endpoint is not None and max_new_tokens is None
    _refuse_other_work(Path(out), first.companions, identity | settings[0], cap_may_rise)
    results = {}
    with first.sandbox(workers) as sandbox:
        first.review_items(items, sandbox)
        run = partial(_run, identity=identity, generator=generator, sandbox=sandbox)
        for planned in evaluations:
            evaluation = with_stored_cap(planned) if cap_may_rise else planned
            try:
                run(evaluation, watch_cap=cap_may_rise and evaluation is planned)
            except CapTooLowError:
                evaluation = raise_cap(evaluation)
                run(evaluation, watch_cap=False)
            folder, name = evaluation.folder, evaluation.task.name
            replies, results[name] = read_replies(folder.replies), read_scored(folder.scored)
            _report_endings(replies, name, evaluation.sampling)
            if endpoint is not None:
                _report_sameness(replies, sampling)
            evaluation.task.review(results[name])
    return results


def _settings(evaluation: Evaluation[Any]) -> dict[str, Any]:
    task, items = evaluation.task, evaluation.benchmark
    return {
        **{key: value for key, value in asdict(evaluation.sampling).items() if key != "stop"},
        "benchmark": items.hash[:16],
        "prompt": task.prompt_name,
        "chat": task.chat,
        **({} if task.thinking is None else {"thinking": task.thinking}),
        **task.scoring_settings,
        "prompts": hash_value([task.question(item).prompt for item in items.samples])[:16],
    }


def _refuse_other_work(
    out: Path, companions: Sequence[str], settings: Settings, cap_may_rise: bool
) -> None:
    """Both prediction tasks are one evaluation, even when they are asked for one at a time."""

    def shared(own: Settings) -> Settings:
        if cap_may_rise and own.get("max_new_tokens") == REASONING_CAP:
            own = {**own, "max_new_tokens": settings["max_new_tokens"]}
        return {key: own[key] for key in own if key not in ("task", "prompts")}

    for folder in (EvalFolder(out / name) for name in companions):
        if (folder.root / SETTINGS).is_file():
            refuse_changes(out, shared(read_json(folder.root / SETTINGS)), shared(settings))
        elif any(file.exists() for file in (folder.replies, folder.generations, folder.scored)):
            raise InputError(f"{folder.root} holds results from elsewhere. Choose another --out.")


def _run(
    evaluation: Evaluation[Any],
    *,
    identity: Settings,
    generator: Callable[[], Generator],
    sandbox: Sandbox,
    watch_cap: bool,
) -> None:
    folder, records = evaluation.folder, evaluation.task.records

    def ask_and_score() -> None:
        ids = evaluation.available(sandbox)
        try:
            replies = _collect_replies(evaluation, generator, ids, watch_cap)
        finally:
            # If nothing was made, a corrected command may have the folder.
            if not folder.replies.exists():
                for name in records:
                    (folder.root / name).unlink()
        evaluation.keep(evaluation.read_again(replies))
        evaluation.score(sandbox)
        evaluation.measure(sandbox)

    def is_outdated() -> bool:
        replies = read_replies(folder.replies)
        return has_older_extraction(folder.scored) and evaluation.read_again(replies) != replies

    files = (folder.generations.name, folder.scored.name, *records)
    settings = {**identity, **_settings(evaluation)}
    run_stage(folder.root, settings, ask_and_score, files=files, is_outdated=is_outdated)


def _collect_replies(
    evaluation: Evaluation[Any],
    generator: Callable[[], Generator],
    ids: Sequence[str],
    watch_cap: bool,
) -> dict[str, list[Reply]]:
    """The model is asked only for the items that the folder has no replies to."""
    file, title = evaluation.folder.replies, evaluation.task.title
    replies = read_replies(file)
    watch = CapWatch(active=watch_cap)
    watch.check(chain.from_iterable(replies.values()))
    if left := [item for item in ids if item not in replies]:
        if replies:
            log.info("Resuming %s with %d items to go.", title, len(left))
        stream = evaluation.ask(generator(), left)
        with closing(stream), progress(title, len(ids), done=len(replies)) as advance:
            for item, drawn in stream:
                replies[item] = drawn
                append_replies(file, item, drawn)
                advance(1)
                watch.check(drawn)
    if all(drawn[0].ending == "prompt_too_long" for drawn in replies.values()):
        file.unlink()
        raise InputError(
            "No prompt fits in the model's context. Choose a shorter --prompt or, for an "
            "endpoint, start the server with a longer context."
        )
    return {item: replies[item] for item in ids}


def _check_counts(**arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}; it must be at least 1.")


def _report_endings(replies: dict[str, list[Reply]], task: str, sampling: Sampling) -> None:
    warn_of_unanswered(replies, task)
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
