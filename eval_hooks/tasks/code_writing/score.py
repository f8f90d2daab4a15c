"""Score code-writing generations, from a file or from memory."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.eval_hooks.scoring.generations import Generations, name_ids
from cruxtune.eval_hooks.tasks.code_writing.availability import (
    RECORD,
    Unavailable,
    find_unavailable,
    settle_availability,
)
from cruxtune.eval_hooks.tasks.code_writing.extraction import calibrate, find_program
from cruxtune.eval_hooks.tasks.code_writing.generations import read_code_generations
from cruxtune.eval_hooks.tasks.code_writing.judging import Judgement, code_sandbox, judge
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored, read_code_scored
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark, Problem, load_code_benchmark
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

_FIRST_LOOK = 8


def score_code_file(
    file: Path, out: Path, source: str | Path | None, *, subset: bool, workers: int | None
) -> CodeScored:
    benchmark, result = load_code_benchmark(source), out / "scored.json"
    tasks = {task.id: task for task in benchmark.tasks}
    generations = read_code_generations(file, tasks)
    if unknown := [task for task in generations if task not in tasks]:
        raise InputError(
            f"{file} has generations for {name_ids(unknown)} that {benchmark.name} lacks. Its ids "
            f"are such as {benchmark.tasks[0].id}, and --benchmark chooses another."
        )
    generations = {task: generations[task] for task in tasks if generations.get(task)}
    with code_sandbox(workers) as sandbox:
        if subset:
            benchmark = benchmark.only(set(generations))
        _require_answers([t for t in benchmark.tasks if t.id not in generations], file, sandbox)

        def work() -> None:
            unavailable = settle_availability(benchmark, sandbox, out / RECORD)
            score_code(generations, benchmark, unavailable, sandbox).write(result)

        hashes = {"generations": hash_value(generations)[:16], "benchmark": benchmark.hash[:16]}
        run_stage(out, {"task": "code", **hashes}, work, files=[result.name, RECORD])
    return read_code_scored(result)


def score_code(
    generations: Generations, benchmark: CodeBenchmark, unavailable: Unavailable, sandbox: Sandbox
) -> CodeScored:
    """Judge the generations of every available task. Programs that are the same run once."""
    tasks = [task for task in benchmark.tasks if task.id not in unavailable]
    if missing := [task.id for task in tasks if not generations.get(task.id)]:
        raise InputError(f"There are no generations for {name_ids(missing)}. Give each task some.")
    found = {task: [find_program(text, task) for text in generations[task.id]] for task in tasks}
    plain = {task: [p.source if p else None for p in programs] for task, programs in found.items()}
    calibrated = {task: [s and calibrate(s, task) for s in plain[task]] for task in tasks}
    distinct = [(t, s) for t in tasks for s in dict.fromkeys(plain[t] + calibrated[t]) if s]
    judged = dict(zip(distinct, judge(distinct, sandbox, "Running the tests"), strict=True))

    def judgements(sources: dict[Problem, list[str | None]]) -> dict[str, list[Judgement]]:
        return {
            t.id: [judged[t, s] if s else Judgement("no_code") for s in sources[t]] for t in tasks
        }

    return CodeScored(
        benchmark=benchmark.label,
        benchmark_hash=benchmark.hash,
        generations=dict(generations),
        plain=judgements(plain),
        calibrated=judgements(calibrated),
        unavailable=dict(unavailable),
        hashes={task.id: task.hash for task in tasks},
        trimmed=sum(p.trimmed for programs in found.values() for p in programs if p),
    )


def _require_answers(unanswered: Sequence[Problem], file: Path, sandbox: Sandbox) -> None:
    """Only unavailable tasks may lack them. A look at a few first makes most refusals quick."""
    for tasks in (unanswered[:_FIRST_LOOK], unanswered):
        if len(find_unavailable(tasks, sandbox)) < len(tasks):
            raise InputError(
                f"{file} has no generations for {name_ids([task.id for task in unanswered])}. "
                "Add them, or score the rest with --subset."
            )
