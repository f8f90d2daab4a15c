"""Find each item's passes and failures in a scored file, an evaluation's folder or a run."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.layout import RunFolder
from cruxtune.core.types import TASKS, Task
from cruxtune.eval_hooks.generations import generations_in, name_ids, read_object
from cruxtune.eval_hooks.rules import RULES, Rules
from cruxtune.eval_hooks.scored import scored_from_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """One scored file. The leaderboard's own have one rule set, and no hashes of their items."""

    path: Path
    task: Task
    rules: Rules
    by_rules: Mapping[Rules, Mapping[str, Sequence[bool]]]
    functions: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)


def read_results(path: Path) -> dict[Task, Results]:
    """The results at `path` for each task. A run's are those of its last test evaluation."""
    files = _scored_files(path) if path.is_dir() else [path]
    return {results.task: results for results in map(_read_file, files)}


def _scored_files(folder: Path) -> list[Path]:
    steps = [s for s in RunFolder(folder).eval.glob("step-*") if s.name[5:].isdecimal()]
    steps.sort(key=lambda step: int(step.name[5:]), reverse=True)
    # A run that is under way may have scored only one task at its newest step.
    files = max((_files_in(place) for place in steps or [folder]), key=len)
    if not files:
        raise InputError(
            f"{folder} holds no scores on a benchmark. Give a scored.json, a folder that "
            "`score` or `evaluate` wrote, or a run that has evaluated its test split."
        )
    if steps:
        log.info("Reading %s.", files[0].parents[1])
    return files


def _files_in(folder: Path) -> list[Path]:
    places = (".", *TASKS, *(f"test-{task}" for task in TASKS))
    return [file for place in places if (file := folder / place / "scored.json").is_file()]


def _read_file(path: Path) -> Results:
    content = read_object(path)
    if "verdicts" in content:
        scored = scored_from_json(content, path)
        by_rules = {rules: scored.results(rules) for rules in RULES}
        return Results(path, scored.task, scored.rules, by_rules, scored.functions, scored.outputs)
    results = content.get("raw_scored_generations")
    if not isinstance(results, dict) or not results:
        raise InputError(f"{path} holds no verdicts. Run `cruxtune score` on it first.")
    if damaged := [item for item, found in results.items() if not _are_verdicts(found)]:
        raise InputError(
            f"{path} has no list of true and false for {name_ids(damaged)}. "
            "Run `cruxtune score` on it first."
        )
    return Results(path, _task_of(content, path), "reference", {"reference": results})


def _are_verdicts(found: object) -> bool:
    return isinstance(found, list) and bool(found) and all(isinstance(v, bool) for v in found)


def _task_of(content: Mapping[str, Any], path: Path) -> Task:
    """The leaderboard's files do not name their task, but its input answers are calls of `f`."""
    if "raw_generations" not in content:
        return "input" if "input" in path.name else "output"
    texts = [text for texts in generations_in(content, path).values() for text in texts]
    return "input" if sum("f(" in text for text in texts) > len(texts) / 2 else "output"
