"""`score`: judge a generations file that was made anywhere."""

from pathlib import Path

from cruxtune.core.files import hash_value
from cruxtune.core.registry import TaskName
from cruxtune.core.run_folder.layout import EvalFolder
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.scored_file import has_older_extraction, read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.protocol import task_class


def score(
    file: str | Path,
    task: TaskName,
    out: str | Path,
    *,
    rules: Rules = "strict",
    benchmark: str | Path | None = None,
    subset: bool = False,
    workers: int | None = None,
) -> Scored:
    """Score the generations in `file`, and write `scored.json` in the folder `out`.

    `benchmark` is a file or a hub id; the default is `CRUXTUNE_BENCHMARK`, else CRUXEval on the
    hub. Every item needs generations, unless `subset` says to score only those that have some.
    The task `code` needs HumanEval or BigCodeBench as its `benchmark`, and has no `rules`.
    """
    chosen, folder = task_class(task)(rules=rules), EvalFolder(Path(out))
    with chosen.sandbox(workers) as sandbox:
        submitted = chosen.read_generations(Path(file), benchmark, sandbox, subset=subset)
        generations, items = submitted.generations, submitted.benchmark
        chosen.review_items(items, sandbox)

        def work() -> None:
            unavailable = chosen.unavailable(items, sandbox, folder.root)
            scored = chosen.score(generations, items, unavailable, sandbox)
            chosen.with_warnings(scored, generations, items, sandbox).write(folder.scored)

        hashes = {"generations": hash_value(generations)[:16], "benchmark": items.hash[:16]}
        run_stage(
            folder.root,
            chosen.scoring_settings | hashes,
            work,
            files=[folder.scored.name, *chosen.records],
            is_outdated=lambda: has_older_extraction(folder.scored),
        )
    scored = read_scored(folder.scored)
    chosen.review(scored, submitted)
    return scored
