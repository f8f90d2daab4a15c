"""Ask a model to write a benchmark's functions, and run their tests."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cruxtune.core.config.code_writing import CodePrompt
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.eval_hooks.tasks.code_writing.asking import (
    as_asked,
    has_instructions,
    render,
    stream_code,
)
from cruxtune.eval_hooks.tasks.code_writing.availability import RECORD, settle_availability
from cruxtune.eval_hooks.tasks.code_writing.judging import code_sandbox
from cruxtune.eval_hooks.tasks.code_writing.score import score_code
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored, read_code_scored
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark
from cruxtune.eval_hooks.tasks.journal import JOURNAL, collect_replies, keep_replies
from cruxtune.eval_hooks.tasks.replies import Reply
from cruxtune.inference.generator import Generator, Sampling


def evaluate_code(
    generator: Callable[[], Generator],
    identify: Callable[[], Mapping[str, Any]],
    benchmark: CodeBenchmark,
    folder: Path,
    sampling: Sampling,
    prompt: CodePrompt,
    *,
    chat: bool,
    workers: int | None,
) -> CodeScored:
    """Only the available tasks are asked, and the model is loaded only if some are left to ask."""
    if prompt == "instruct" and not has_instructions(benchmark):
        raise InputError(f"{benchmark.name} has no instruct prompts. Use --prompt complete.")
    benchmark = as_asked(benchmark, prompt, chat=chat)
    tasks = {task.id: task for task in benchmark.tasks}

    def ask(ids: list[str]) -> Iterator[tuple[str, list[Reply]]]:
        return stream_code(generator(), [tasks[task] for task in ids], sampling, prompt, chat=chat)

    def work() -> None:
        unavailable = settle_availability(benchmark, sandbox, folder / RECORD)
        available = [task for task in tasks if task not in unavailable]
        try:
            replies = collect_replies(folder, available, ask, "code writing")
        finally:
            # If nothing was made, a corrected command may have the folder.
            if not (folder / JOURNAL).exists():
                (folder / RECORD).unlink()
        generations = keep_replies(folder, replies)
        score_code(generations, benchmark, unavailable, sandbox).write(folder / "scored.json")

    with code_sandbox(workers) as sandbox:
        settings = {
            **identify(),
            **{key: value for key, value in asdict(sampling).items() if key != "stop"},
            "benchmark": benchmark.hash[:16],
            "task": "code",
            "prompt": prompt,
            "chat": chat,
            "prompts": hash_value([render(t, prompt, chat=chat) for t in benchmark.tasks])[:16],
        }
        run_stage(folder, settings, work, files=("generations.json", "scored.json", RECORD))
    return read_code_scored(folder / "scored.json")
