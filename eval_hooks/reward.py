"""The execution reward: 1 for an answer that passes the strict rules, and 0 for any other."""

import atexit
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from cruxtune.core.errors import InputError, suggest
from cruxtune.core.registry import FORMATS
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask, Sample
from cruxtune.eval_hooks.scoring.rules import strict_ruling
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.formats.extraction import unfinished_assertion
from cruxtune.formats.lookup import DEFAULT_FORMAT, example_format
from cruxtune.formats.replies.thoughts import without_thoughts
from cruxtune.sandbox.pool import Sandbox, available_cores

Text = str | Sequence[Mapping[str, Any]]
"""Plain text, or a chat's messages."""

COLUMNS = ("task", "code", "input", "output")

_THOUGHT_PARTS = ("thinking", "reasoning", "reasoning_text")

_format = cache(example_format)


def execution_reward(
    prompts: Sequence[Text], completions: Sequence[Text], **columns: Any
) -> list[float]:
    """For each completion, 1.0 if its answer passes the strict rules and else 0.0.

        trainer = trl.GRPOTrainer(model, cruxtune.execution_reward, train_dataset=examples)

    The answer is found as evaluation finds it. The prompt's end says whether the completion
    finishes an assertion or writes a trace; after any other prompt it may be free text. Programs
    run in a sandbox that stays warm until the process ends.

    Args:
        prompts: Plain texts or lists of messages, one for each completion.
        completions: Likewise. Of a list, the last message counts.
        columns: Lists as long as `completions`, as TRL passes the data set's columns and as
            `cruxtune examples` writes them: `task`, `code`, `input`, `output`, and
            `function_name` unless that is `f`. Others are passed over.
    """
    if len(prompts) != len(completions):
        raise InputError(
            f"There are {len(prompts)} prompts for {len(completions)} completions. Give one each."
        )
    rows = zip(prompts, completions, list(_items(columns, len(completions))), strict=True)
    answers = [(_answer(prompt, reply, *item), *item) for prompt, reply, item in rows]
    return strict_rewards(answers, _warm_sandbox(os.getpid()))


def strict_rewards(
    answers: Sequence[tuple[str, Sample, PredictionTask]], sandbox: Sandbox
) -> list[float]:
    rulings = ((answer, strict_ruling(*answer)) for answer in dict.fromkeys(answers))
    verdicts = settle(rulings, sandbox)
    return [float(verdicts[answer] == "passed") for answer in answers]


def rank_sandbox(workers: int | None = None) -> Sandbox:
    """All of a node's ranks judge at once, so they share `workers`, or else its cores."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return Sandbox(max((workers or available_cores()) // ranks, 1))


@cache
def _warm_sandbox(process: int) -> Sandbox:
    """One for each process: a forked child has its parent's sandbox, but not its threads."""
    sandbox = rank_sandbox()
    atexit.register(lambda: sandbox.close() if os.getpid() == process else None)
    return sandbox


def _items(columns: Mapping[str, Any], count: int) -> Iterator[tuple[Sample, PredictionTask]]:
    if missing := [name for name in COLUMNS if name not in columns]:
        raise InputError(
            f"The reward lacks the columns {', '.join(missing)}. Use the files that `cruxtune "
            "examples` writes, and leave the trainer's remove_unused_columns off."
        )
    columns = {"function_name": ["f"] * count, **columns}
    for name in (*COLUMNS, "function_name"):
        values = columns[name]
        if isinstance(values, str) or not isinstance(values, Sequence) or len(values) != count:
            raise InputError(f"The reward's `{name}` must be a list of {count}, like completions.")
    rows = zip(*(columns[name] for name in (*COLUMNS, "function_name")), strict=True)
    for task, code, arguments, output, function in rows:
        for name, value in zip(COLUMNS, (task, code, arguments, output), strict=True):
            if not isinstance(value, str):
                raise InputError(
                    f"The column `{name}` holds {value!r:.40}, which is not text. Give an input "
                    "as it stands between the call's parentheses, and an output as its repr."
                )
        if task not in PREDICTION_TASKS:
            raise InputError(f"There is no task '{task}'. {suggest(task, PREDICTION_TASKS)}")
        yield Sample("", code, arguments, output, function or "f"), task


def _answer(prompt: Text, completion: Text, sample: Sample, task: PredictionTask) -> str:
    asked, reply, chat = _last_text(prompt), _last_text(completion), not isinstance(prompt, str)
    matching = (name for name in FORMATS if _format(name).recognises(asked, sample, task))
    style = _format(next(matching, DEFAULT_FORMAT), chat=chat)
    # In the chat examples, the reply to `assert 3 == f` is `(1, 2)`.
    unfinished = chat and task == "input" and asked.endswith(unfinished_assertion(sample, task))
    if unfinished and (said := without_thoughts(reply).lstrip()).startswith("("):
        reply = sample.function_name + said
    return style.ask(sample, task, asked).answer(reply)


def _last_text(text: Text) -> str:
    match text:
        case str():
            return text
        case [*_, {"content": str(content)}]:
            return content
        case [*_, {"content": [*parts]}]:
            said = (part for part in parts if part.get("type") not in _THOUGHT_PARTS)
            return "".join(part.get("text") or "" for part in said)
        case [*_, {"role": _}]:
            return ""  # Such as a call of a tool.
    raise InputError(f"The reward takes text or lists of messages, but was given {text!r:.40}.")
