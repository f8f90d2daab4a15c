"""Score a generations file that was made anywhere."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.core.types import PredictionTask
from cruxtune.eval_hooks.scoring.generations import (
    Generations,
    generations_in,
    id_problems,
    name_ids,
    read_object,
)
from cruxtune.eval_hooks.scoring.predictions import score_generations
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.verdicts import Scored, read_scored
from cruxtune.eval_hooks.tasks.code_writing.score import score_code_file
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


def score(
    file: str | Path,
    task: PredictionTask | Literal["code"],
    out: str | Path,
    *,
    rules: Rules = "strict",
    benchmark: str | Path | None = None,
    subset: bool = False,
    workers: int | None = None,
) -> Scored | CodeScored:
    """Score the generations in `file`, and write `scored.json` in the folder `out`.

    `benchmark` is a file or a hub id; the default is `CRUXTUNE_BENCHMARK`, else CRUXEval on the
    hub. Every item needs generations, unless `subset` says to score only those that have some.
    The task `code` needs HumanEval or BigCodeBench as its `benchmark`, and has no `rules`.
    """
    if task == "code":
        if rules != "strict":
            raise InputError("--task code has one set of rules: its tests. Leave out --rules.")
        return score_code_file(Path(file), Path(out), benchmark, subset=subset, workers=workers)
    file, result = Path(file), Path(out) / "scored.json"
    content = read_object(file)
    if "raw_generations" in content and content.get("task", task) != task:
        raise InputError(
            f"{file} answers the {content['task']} task. Use --task {content['task']}."
        )
    generations = generations_in(content, file)
    items = _answered_items(generations, load_benchmark(benchmark), file, subset=subset)
    generations = {sample.id: generations[sample.id] for sample in items.samples}

    def work() -> None:
        with Sandbox(workers) as sandbox:
            scored = score_generations(
                generations, items.samples, task, rules=rules, sandbox=sandbox, benchmark=items.name
            )
        scored.write(result)

    hashes = {"generations": hash_value(generations)[:16], "benchmark": items.hash[:16]}
    run_stage(result.parent, {"task": task, "rules": rules, **hashes}, work, files=[result.name])
    scored = read_scored(result)
    _warn_of_other_task(scored)
    warn_of_inflation(scored)
    if isinstance(theirs := content.get("raw_scored_generations"), dict) and "rules" not in content:
        _explain_differences(scored.results("reference"), theirs)
    return scored


def _answered_items(
    generations: Generations, benchmark: Benchmark, file: Path, *, subset: bool
) -> Benchmark:
    answered = tuple(sample for sample in benchmark.samples if generations.get(sample.id))
    ids = dict.fromkeys(sample.id for sample in benchmark.samples)
    problems = id_problems(generations, ids)
    if not answered or not generations.keys() <= ids.keys():
        raise InputError(
            f"{file} has {', and '.join(problems)}. Check the ids, and that the benchmark "
            f"is the right one: it is {benchmark.name}, and --benchmark chooses another."
        )
    if problems and not subset:
        raise InputError(f"{file} has {problems[0]}. Add them, or score the rest with --subset.")
    if problems:
        log.warning("%s has %s. The figures leave them out.", file, problems[0])
    return Benchmark(benchmark.name, answered)


def _warn_of_other_task(scored: Scored) -> None:
    kinds = scored.kinds("strict")
    if kinds["broke_rules"] > sum(kinds.values()) / 2:
        form = "a whole call" if scored.task == "input" else "a literal"
        log.warning("Most answers are not %s. Is --task %s right?", form, scored.task)


def warn_of_inflation(scored: Scored) -> None:
    short = [item for item, results in scored.results("reference").items() if len(results) < 5]
    if short and scored.rules == "reference":
        log.warning(
            "pass@5 is inflated: the reference rules give 100 wherever fewer than 5 generations "
            "count, here on %s.",
            name_ids(short),
        )


def _explain_differences(ours: Mapping[str, list[bool]], published: Mapping[str, object]) -> None:
    """Say where the reference rules depart from the verdicts that came with the file."""
    theirs = {item: found for item in ours if isinstance(found := published.get(item), list)}
    if other := [item for item in theirs if theirs[item].count(True) != sum(ours[item])]:
        log.warning(
            "The file's own verdicts give another number of passes for %s. The usual cause is "
            "an answer that depends on the order of a set, or on the time limit.",
            name_ids(other),
        )
    longer = [item for item in theirs if len(theirs[item]) > len(ours[item]) and item not in other]
    if longer:
        log.warning(
            "The file's own verdicts come from an earlier scorer. For %s it failed generations "
            "that today's drops, so its pass@k is lower than the reference figure.",
            name_ids(longer),
        )
