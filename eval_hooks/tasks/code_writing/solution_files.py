"""Read generations for code-writing tasks, in the forms that other harnesses write."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.text import decode_stream
from cruxtune.core.types import Rejection
from cruxtune.eval_hooks.tasks.code_writing.extraction import is_whole
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem, read_code_rows
from cruxtune.eval_hooks.tasks.protocol import refuse_other_task
from cruxtune.io.file_types.text import open_text

_SHAPE = (
    'Give JSON Lines of {"task_id": ..., "completion": ...} (or "solution"), '
    'or one object such as {"HumanEval/0": ["...", ...], ...}.'
)


def read_code_generations(path: Path, problems: Mapping[str, Problem]) -> dict[str, list[str]]:
    """Each task's generations, in the order of the file."""
    generations: dict[str, list[str]] = {}
    if (keyed := _keyed_object(path)) is not None:
        for problem, found in keyed.items():
            generations[problem] = _texts(found, f"{path}: '{problem}'")
    else:
        for row in read_code_rows(path):
            place = f"{path}, line {row.line}"
            if isinstance(row, Rejection):
                raise InputError(f"{place}: {row.detail}. {_SHAPE}")
            if row.fields.keys() & problems.keys():
                raise InputError(
                    f"{path} is keyed by task, but is not one plain JSON object. "
                    "Join its parts, and remove any comment, code fence or trailing comma."
                )
            fields = {name.strip().lower(): value for name, value in row.fields.items()}
            has_code = "solution" in fields or "completion" in fields
            if fields.get("task_id") in (None, "") or not has_code:
                raise InputError(f"{place} lacks a task_id, or a completion or solution. {_SHAPE}")
            problem = str(fields["task_id"]).strip()
            generations.setdefault(problem, []).extend(
                _row_texts(fields, problems.get(problem), place)
            )
    if not any(generations.values()):
        raise InputError(f"{path} holds no generations. {_SHAPE}")
    return generations


def _row_texts(fields: Mapping[str, Any], problem: Problem | None, place: str) -> list[str]:
    if fields.get("solution") or "completion" not in fields:
        return _texts(fields["solution"], place)
    # A completion follows the prompt even when it starts the function afresh.
    return [
        problem.prompt + text if problem and is_whole(text, problem) else text
        for text in _texts(fields["completion"], place)
    ]


def _texts(found: Any, place: str) -> list[str]:
    texts = found if isinstance(found, list) else [found]
    for text in texts:
        if not isinstance(text, str | None):
            raise InputError(f"{place} holds {repr(text)[:40]}, which is not text. {_SHAPE}")
    # Harnesses write null where a request failed, which is an answer that fails.
    return [text or "" for text in texts]


def _keyed_object(path: Path) -> dict[str, Any] | None:
    """The generations, if the file is one JSON object that is keyed by task and not a row."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeats := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            raise InputError(f"{path} repeats {name_ids(repeats)}. Keep one of each.")
        return dict(pairs)

    if not path.is_file():
        return None
    with open_text(path) as file:
        text = decode_stream(file, path)
    try:
        content = json.loads(text, object_pairs_hook=refuse_repeats)
    except (ValueError, RecursionError):
        return None
    if not isinstance(content, dict) or "task_id" in content:
        return None
    if "raw_generations" not in content:
        return content
    refuse_other_task(content, "code", path)
    return content["raw_generations"] if isinstance(content["raw_generations"], dict) else {}
