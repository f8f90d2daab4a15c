"""Find each item's passes and failures in a scored file, an evaluation's folder or a run."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.label import Label
from cruxtune.core.run_folder.layout import SCORED, RunFolder, evaluation_name
from cruxtune.core.run_folder.stages import has_begun, has_ended
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask
from cruxtune.eval_hooks.scoring.generations import Generations, generations_in, read_object
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.scored_file import is_ours, scored_from_json
from cruxtune.eval_hooks.tasks.protocol import task_class

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """One scored file. The leaderboard's own have one rule set, and no hashes of their items."""

    path: Path
    task: str
    rules: Rules
    by_rules: Mapping[str, Mapping[str, Sequence[bool]]]
    functions: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)
    label: Label | None = None
    drawn: Mapping[str, int] = field(default_factory=dict)
    """How many answers each item got, which under `reference` may be more than count."""
    coverage: str | None = None
    """Says how many items count, where some could not be scored on the machine."""

    @property
    def benchmark(self) -> str | None:
        return None if self.label is None else str(self.label)


def read_results(path: Path, tasks: Collection[str] = PREDICTION_TASKS) -> dict[str, Results]:
    """The results at `path` for each of `tasks`. A run's are those of its last test evaluation."""
    files = scored_files(path, tasks) if path.is_dir() else [path]
    if not files:
        raise no_scores(path)
    found = {results.task: results for results in map(_read_file, files)}
    if other := next((results for results in found.values() if results.task not in tasks), None):
        raise InputError(
            f"{other.path} scores {task_class(other.task).title}. Give input or output prediction."
        )
    return found


def scored_files(folder: Path, tasks: Collection[str] = PREDICTION_TASKS) -> list[Path]:
    """The files that stand for `folder`, if `score`, `evaluate` or a run wrote it."""
    run = RunFolder(folder)
    if not (steps := run.eval_steps()):
        return _files_in(folder, tasks)
    # A run that is under way may have scored only one task at its newest step.
    files = max((_files_in(place, tasks) for place in reversed(steps.values())), key=len)
    if files:
        step, training = files[0].parents[1], run.train
        if has_begun(training) and not has_ended(training):
            log.warning("%s has not finished training. These are the scores of %s.", folder, step)
        else:
            log.info("Reading %s.", step)
    return files


def no_scores(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds no scores on a benchmark. Give a scored.json, a folder that "
        "`score` or `evaluate` wrote, or a run that has evaluated its test split."
    )


def _files_in(folder: Path, tasks: Collection[str]) -> list[Path]:
    places = (".", *tasks, *(evaluation_name("test", task) for task in tasks))
    return [file for place in places if (file := folder / place / SCORED).is_file()]


def _read_file(path: Path) -> Results:
    content = read_object(path)
    results = _our_results(content, path) if is_ours(content) else _theirs(content, path)
    for verdicts in results.by_rules.values():
        if damaged := [item for item, found in verdicts.items() if not _are_verdicts(found)]:
            raise InputError(
                f"{path} has no list of true and false for {name_ids(damaged)}. "
                "Run `cruxtune score` on it first."
            )
    return results


def _our_results(content: Mapping[str, Any], path: Path) -> Results:
    scored = scored_from_json(content, path)
    try:
        rule_sets = dict.fromkeys([*task_class(scored.task).rule_sets, *scored.verdicts])
        by_rules: dict[str, Any] = {rules: scored.results(rules) for rules in rule_sets}
        drawn = {item: len(found) for item, found in scored.verdicts["strict"].items()}
    except (AttributeError, KeyError, TypeError, InputError):
        drawn = {}
    if not drawn or any(results.keys() != drawn.keys() for results in by_rules.values()):
        raise InputError(f"{path} is damaged. Run `cruxtune score` on it again.")
    hashes = scored.functions, scored.outputs
    coverage = scored.coverage if scored.unavailable else None
    return Results(
        path, scored.task, scored.rules, by_rules, *hashes, scored.label, drawn, coverage
    )


def _theirs(content: Mapping[str, Any], path: Path) -> Results:
    results = content.get("raw_scored_generations")
    if not isinstance(results, dict) or not results:
        raise InputError(f"{path} holds no verdicts. Run `cruxtune score` on it first.")
    generations = generations_in(content, path) if "raw_generations" in content else {}
    drawn = {item: len(texts) for item, texts in generations.items()}
    task = _task_of(generations, path)
    return Results(path, task, "reference", {"reference": results}, drawn=drawn)


def _are_verdicts(found: object) -> bool:
    return isinstance(found, list) and bool(found) and all(isinstance(v, bool) for v in found)


def _task_of(generations: Generations, path: Path) -> PredictionTask:
    """The leaderboard's files have their task in their name, and its input answers call `f`."""
    if named := re.search(r"_temp[\d.]+_(input|output)\.json$", path.name):
        return "input" if named[1] == "input" else "output"
    if not generations:
        return "input" if "input" in path.name else "output"
    texts = [text for texts in generations.values() for text in texts]
    return "input" if sum("f(" in text for text in texts) > len(texts) / 2 else "output"
